// COBOL's calls, as a layer over the C interface. The copybooks in include/tpmon/cobol lay out their arguments.
// The copybooks' COMP and COMP-X items are big-endian, as cobc makes them by default.

#include <fmt/core.h>
#include <tpmon/ee.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/values.hpp"
#include "services/runtime/cobol/decimal.hpp"
#include "services/runtime/cobol/value.hpp"

namespace {

using tpmon::services::BadValue;
using tpmon::services::libcob;

struct BadArgument {
  std::string why;
  int code = EE_ERR_ARGUMENT;
};

// A data item, read from left to right. Nothing past its end is touched.
class Item {
 public:
  Item(char* data, std::size_t size) : rest_(data, size) {}

  Item take(std::size_t size) {
    if (size > rest_.size()) throw BadArgument{"a COBOL argument is shorter than its layout or its length field"};
    const Item part(rest_.data(), size);
    rest_ = rest_.subspan(size);
    return part;
  }

  [[nodiscard]] char* data() const { return rest_.data(); }
  [[nodiscard]] std::size_t size() const { return rest_.size(); }

  [[nodiscard]] std::string text() const {
    const std::string all(rest_.begin(), rest_.end());
    return all.substr(0, all.find_last_not_of(std::string_view(" \0", 2)) + 1);
  }
  [[nodiscard]] EEULONG number() const {
    EEULONG value = 0;
    for (const char byte : rest_) value = value << 8U | static_cast<unsigned char>(byte);
    return value;
  }

  void set_text(std::string_view text) const {
    std::ranges::fill(rest_, ' ');
    text.copy(rest_.data(), rest_.size());
  }
  void set_number(EEULONG value) const {
    for (std::size_t i = rest_.size(); i > 0; --i, value >>= 8U) rest_[i - 1] = static_cast<char>(value & 0xffU);
  }

 private:
  std::span<char> rest_;
};

// The arguments of the CALL being served, as libcob describes them.
class Call {
 public:
  Call() {
    const cob_global& globals = *libcob()->globals;
    for (const cob_field* field :
         std::span(globals.cob_current_module->cob_procedure_params, globals.cob_call_params)) {
      const bool omitted = field == nullptr || field->data == nullptr;
      fields_.push_back(omitted ? cob_field{} : *field);
      items_.emplace_back(reinterpret_cast<char*>(fields_.back().data), fields_.back().size);
    }
  }

  [[nodiscard]] std::size_t size() const { return items_.size(); }
  Item& operator[](std::size_t place) { return items_[checked(place)]; }

  // `role` is how an error names the argument.
  [[nodiscard]] std::string value(std::size_t place, const std::string& role) const {
    try {
      return tpmon::services::value_of(fields_[checked(place)]);
    } catch (const BadValue& bad) {
      refuse(role, bad);
    }
  }

  [[nodiscard]] bool is_number(std::size_t place) const {
    return (fields_[checked(place)].attr->type & COB_TYPE_NUMERIC) != 0;
  }

  // Returns false if text was cut short.
  [[nodiscard]] bool store(std::size_t place, const char* value, const std::string& role) const {
    try {
      return tpmon::services::store_value(value, fields_[checked(place)]);
    } catch (const BadValue& bad) {
      refuse(role, bad);
    }
  }

 private:
  [[nodiscard]] std::size_t checked(std::size_t place) const {
    if (place >= size()) throw BadArgument{"a COBOL call has too few arguments"};
    return place;
  }

  [[noreturn]] static void refuse(const std::string& role, const BadValue& bad) {
    throw BadArgument{fmt::format("in COBOL program {}, the item for {} {}",
                                  libcob()->globals->cob_current_module->module_name, role, bad.why),
                      bad.does_not_fit ? EE_ERR_BUFFER : EE_ERR_ARGUMENT};
  }

  std::vector<cob_field> fields_;
  std::vector<Item> items_;
};

constexpr std::size_t name_bytes = 32;
constexpr std::size_t timer_id_bytes = 64;
constexpr const char* unknown_request = "a COBOL call has an unknown request code";

// The first argument starts with the request, the status and three filler bytes.
int serve(int (*handle)(const std::string& request, Call& call)) {
  if (libcob() == nullptr || libcob()->globals->cob_current_module == nullptr) return -EE_ERR_CONTEXT;
  Item status(nullptr, 0);
  int code = EE_OK;
  try {
    Call call;
    const std::string request = call[0].take(8).text();
    status = call[0].take(5);
    call[0].take(3);
    code = handle(request, call);
  } catch (const BadArgument& bad) {
    ee_trn_rollback_because(bad.why.c_str());
    code = bad.code;
  }
  status.set_text(fmt::format("{:05}", -code));
  return 0;
}

int transaction_request(const std::string& request, Call& call) {
  if (request == "C-COMMIT") return ee_trn_chained_commit();
  if (request == "ROLLMARK") return ee_trn_rollback_mark();
  if (request == "REJECT") return ee_trn_reject(call.value(1, "the reason of REJECT").c_str());
  if (request == "HOLD") return ee_trn_hold(call.value(1, "the reason of HOLD").c_str());
  const std::string kind = call[0].take(4).text();
  const EEULONG number = call[0].take(4).number();
  if (request == "RETRY") {
    return call.size() > 1 ? ee_trn_retry_because(number, call.value(1, "the reason of RETRY").c_str())
                           : ee_trn_retry(number);
  }
  if (request != "C-ROLL") throw BadArgument{unknown_request};
  constexpr std::array<std::string_view, 4> kinds{"KEEP", "KILL", "ABRT", "PRCS"};
  return ee_trn_chained_rollback(EETRN_KEEP + (std::ranges::find(kinds, kind) - kinds.begin()),
                                 static_cast<EELONG>(number));
}

int get_message(const std::string& queue, Item& message) {
  const Item length = message.take(4);
  EEULONG got = 0;
  const int code = ee_dbq_msgget(queue.c_str(), message.size(), message.data(), &got, nullptr, EENOFLAGS);
  length.set_number(got);
  if (code == EE_OK) std::fill(message.data() + got, message.data() + message.size(), ' ');
  return code;
}

int inquire(const std::string& queue, Item& answer) {
  EEDBQINF info{};
  const int code = ee_dbq_inquire(queue.c_str(), &info, EENOFLAGS);
  for (const char* name : {info.service, info.group, info.reader}) answer.take(name_bytes).set_text(name);
  for (const EEULONG number : {info.state, info.write_seq, info.read_seq, info.capacity, info.unread}) {
    answer.take(8).set_number(number);
  }
  return code;
}

int get_property(const Call& call) {
  const char* value = ee_dbq_property(call.value(1, "the name of GETPROP").c_str());
  if (value == nullptr) return EE_ERR_NO_MESSAGE;
  return call.store(2, value, "the value of GETPROP") ? EE_OK : EE_ERR_BUFFER;
}

int set_property(const Call& call) {
  const std::string value = call.value(2, "the value of SETPROP");
  // JSON has no leading zeros.
  const auto number = call.is_number(2) ? tpmon::services::Decimal::parse(value) : std::nullopt;
  return ee_dbq_set_property(call.value(1, "the name of SETPROP").c_str(),
                             number ? number->text().c_str() : value.c_str(), number ? EEDBQ_NUMBER : EEDBQ_TEXT);
}

int call_request(const std::string& request, Call& call) {
  if (request != "CALL") throw BadArgument{unknown_request};
  const std::string service = call[0].take(name_bytes).text();
  const Item body = call[1].take(call[1].take(4).number());
  if (call.size() < 3) return ee_rpc_call(service.c_str(), body.data(), body.size(), nullptr, nullptr, EENOFLAGS);
  const Item length = call[2].take(4);
  EEULONG got = call[2].size();
  const int code = ee_rpc_call(service.c_str(), body.data(), body.size(), call[2].data(), &got, EENOFLAGS);
  length.set_number(code == EE_OK ? got : 0);
  std::fill(call[2].data() + (code == EE_OK ? got : 0), call[2].data() + call[2].size(), ' ');
  return code;
}

int set_timer(const std::string& name, EELONG kind, Call& call) {
  const Item body = call[1].take(call[1].take(4).number());
  const std::string id = call[2].take(timer_id_bytes).text();
  const EEULONG after_ms = call[2].take(8).number();
  const std::string due = call[2].take(32).text();
  const std::string key = call.size() > 3 ? call.value(3, "the key of SETTIMER") : "";
  const EEDBQ_PUT_OPTIONS options{
      .key = key.empty() ? nullptr : key.c_str(), .dedup = id.empty() ? nullptr : id.c_str(), .delay_ms = after_ms};
  try {
    return ee_dbq_timer_set(name.c_str(), body.data(), body.size(), kind, &options,
                            due.empty() ? 0 : tpmon::parse_time(due).time_since_epoch().count());
  } catch (const tpmon::Error& error) {
    throw BadArgument{std::string("in EETIMER-DUE, ") + error.what()};
  }
}

int queue_request(const std::string& request, Call& call) {
  const auto kind = static_cast<EELONG>(call[0].take(4).number());
  const std::string name = call[0].take(name_bytes).text();
  if (request == "STOP") return ee_dbq_acsctl(EEDBQ_ACSCTL_STOP, name.c_str(), EENOFLAGS);
  if (request == "RESTART") return ee_dbq_acsctl(EEDBQ_ACSCTL_RESTART, name.c_str(), EENOFLAGS);
  if (request == "MSGGET") return get_message(name, call[1]);
  if (request == "INQUIRE") return inquire(name, call[1]);
  if (request == "GETPROP") return get_property(call);
  if (request == "SETPROP") return set_property(call);
  if (request == "SETTIMER") return set_timer(name, kind, call);
  if (request == "CANTIMER") return ee_dbq_timer_cancel(name.c_str(), call[1].take(timer_id_bytes).text().c_str());
  if (request != "MSGPUT") throw BadArgument{unknown_request};
  if (call.size() > 3) throw BadArgument{"a COBOL call has too many arguments"};
  const Item body = call[1].take(call[1].take(4).number());
  const std::string key = call.size() > 2 ? call.value(2, "the key of MSGPUT") : "";
  const EEDBQ_PUT_OPTIONS options{.key = key.empty() ? nullptr : key.c_str()};
  return ee_dbq_msgput_with(name.c_str(), body.data(), body.size(), kind, &options);
}

int fetch(EEULONG row, const Call& call) {
  if (row < 1 || row > static_cast<EEULONG>(ee_sql_rows())) return EE_ERR_NO_MESSAGE;
  bool fitted = true;
  for (std::size_t place = 1; place < call.size(); ++place)
    fitted = call.store(place, ee_sql_value(static_cast<long>(row) - 1, static_cast<long>(place) - 1),
                        fmt::format("column {} of FETCH", place)) &&
             fitted;
  return fitted ? EE_OK : EE_ERR_BUFFER;
}

int sql_request(const std::string& request, Call& call) {
  const Item rows = call[0].take(4);
  const Item row = call[0].take(4);
  const Item state = call[0].take(5);
  if (request == "FETCH") return fetch(row.number(), call);
  if (request != "EXEC") throw BadArgument{unknown_request};
  // If a value is refused, these must not speak of the statement before.
  rows.set_number(0);
  state.set_text("");
  const std::string sql = call[1].text();
  std::vector<std::string> texts;
  for (std::size_t place = 2; place < call.size(); ++place)
    texts.push_back(call.value(place, fmt::format("${} of EXEC", place - 1)));
  std::vector<const char*> values(texts.size());
  std::ranges::transform(texts, values.begin(), [](const std::string& text) { return text.c_str(); });
  const int code = ee_sql_exec(sql.c_str(), static_cast<int>(values.size()), values.data());
  rows.set_number(std::max(ee_sql_rows(), ee_sql_affected()));
  row.set_number(1);
  state.set_text(code == EE_OK ? "00000" : ee_error_sqlstate());
  return code;
}

}  // namespace

// These take their arguments from libcob, which also has the type and the size of each.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" int CBLEETRN() {
  return serve(transaction_request);
}

extern "C" int CBLEEDBQ() {
  return serve(queue_request);
}

extern "C" int CBLEERPC() {
  return serve(call_request);
}

extern "C" int CBLEESQL() {
  return serve(sql_request);
}
// NOLINTEND(readability-identifier-naming)
