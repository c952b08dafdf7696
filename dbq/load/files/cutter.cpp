#include "dbq/load/files/cutter.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/files.hpp"

namespace tpmon::dbq {
namespace {

// Finds a top-level field of a JSON object. A number keeps its digits: rounding could make two ids one.
class FieldFinder : public nlohmann::json_sax<Json> {
 public:
  explicit FieldFinder(const std::string& field) : field_(field) {}

  bool null() override { return true; }
  bool boolean(bool value) override { return offer(value ? "true" : "false"); }
  bool number_integer(number_integer_t value) override { return offer(std::to_string(value)); }
  bool number_unsigned(number_unsigned_t value) override { return offer(std::to_string(value)); }
  bool number_float(number_float_t /*value*/, const string_t& digits) override { return offer(digits); }
  bool string(string_t& value) override { return offer(value); }
  bool binary(binary_t& /*value*/) override { return true; }
  bool start_object(std::size_t /*size*/) override { return nest(1); }
  bool end_object() override { return nest(-1); }
  bool start_array(std::size_t /*size*/) override { return nest(1); }
  bool end_array() override { return nest(-1); }
  bool key(string_t& name) override {
    wanted_ = depth_ == 1 && name == field_;
    return true;
  }
  bool parse_error(std::size_t position, const std::string& /*token*/, const Json::exception& /*error*/) override {
    error_at = position;
    return false;
  }

  std::optional<std::string> found;
  std::size_t error_at = 0;

 private:
  bool offer(const std::string& value) {
    if (wanted_) found = value;
    return true;
  }
  bool nest(int step) {
    depth_ += step;
    wanted_ = false;
    return true;
  }

  const std::string& field_;
  int depth_ = 0;
  bool wanted_ = false;
};

}  // namespace

std::string_view without_seam(std::string_view line) {
  return without_byte_order_mark(line.substr(std::min(line.find_first_not_of(end_mark), line.size())));
}

std::string Cutter::field(const std::string& name) {
  FieldFinder finder(name);
  if (!Json::sax_parse(body(), &finder))
    throw source_.refusal(
        fmt::format("it is not valid JSON at byte {}, so it has no field {}", finder.error_at, name));
  return finder.found.value_or("");
}

Json Cutter::totals() const {
  return Json::array();
}

std::string_view Cutter::part_of(std::string_view record, const ByteRange& bytes) const {
  if (record.size() < bytes.to)
    throw source_.refusal(fmt::format("it has {} bytes, and the key ends at byte {}", record.size(), bytes.to));
  return bytes.of(record);
}

void Cutter::check_length(std::size_t bytes) const {
  if (bytes <= longest_body_bytes) return;
  throw source_.refusal(fmt::format("it is too long: a message may have {} bytes (8 MiB)", longest_body_bytes),
                        Reason::too_long);
}

}  // namespace tpmon::dbq
