#include "dbq/load/files/layout_records.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "dbq/load/files/totals.hpp"

namespace tpmon::dbq {
namespace {

using definitions::RecordType;
using definitions::Role;

// A file is its header, its batches and its trailer, and a batch is its header, its data records and its trailer. A
// layout may lack any of those headers and trailers. Files may follow one another.
class FileStructure {
 public:
  FileStructure(InputBuffer& source, const definitions::Layout& layout)
      : source_(source), layout_(layout), totals_(source, layout) {}

  void meet(const TypedRecord& record) {
    const RecordType& type = layout_.types[record.type];
    const Role role = type.role;
    if (role == Role::addenda && last_role_ != Role::data && last_role_ != Role::addenda)
      throw source_.refusal(fmt::format("this {} follows no data record", type.name));
    if (role != Role::filler) {
      last_role_ = role;
      if (role == Role::file_header || role == Role::batch_header || role == Role::file_trailer)
        close(batch_, &type);
      if (role == Role::file_header) close(file_, &type);
      open(file_, type);
      if (role != Role::file_header && role != Role::file_trailer) open(batch_, type);
    }
    totals_.add(record);
    if (type.is_header()) keep_header(type, record);
    if (role == Role::batch_trailer) close(batch_, &type);
    if (role == Role::file_trailer) close(file_, &type);
  }

  void finish() {
    close(batch_, nullptr);
    close(file_, nullptr);
    if (!last_role_ && layout_.has(Role::file_trailer))
      throw Error(Reason::refused, fmt::format("{} is empty, and must have at least its {}", source_.input.name(),
                                               name_of(Role::file_trailer)));
  }

  [[nodiscard]] const HeaderValues& headers() const { return headers_; }
  // It rises whenever those change.
  [[nodiscard]] std::int64_t headers_version() const { return headers_version_; }
  [[nodiscard]] const Totals& totals() const { return totals_; }

 private:
  struct Level {
    Scope scope;
    Role header;
    Role trailer;
    std::int64_t opened_at = 0;  // Zero while it is closed.
  };

  [[nodiscard]] const std::string& name_of(Role role) const {
    return std::ranges::find(layout_.types, role, &RecordType::role)->name;
  }

  void open(Level& level, const RecordType& type) {
    if (level.opened_at > 0) return;
    if (type.role != level.header && layout_.has(level.header))
      throw source_.refusal(fmt::format("this {} has no {} record before it", type.name, name_of(level.header)));
    level.opened_at = source_.place;
    totals_.open(level.scope);
  }

  // `type` is that of the record which closes it, or null at the end of the input.
  void close(Level& level, const RecordType* type) {
    if (level.opened_at == 0) return;
    if ((type == nullptr || type->role != level.trailer) && layout_.has(level.trailer)) {
      const std::string lack =
          fmt::format("the {} from {} {} has no {} record", level.scope == Scope::batch ? "batch" : "file",
                      source_.unit, level.opened_at, name_of(level.trailer));
      throw source_.refusal(type == nullptr ? "the input ends here and " + lack + ", so it may have been cut short"
                                            : lack + " before this " + type->name);
    }
    totals_.close(level.scope);
    level.opened_at = 0;
    if (level.scope == Scope::file) file_headers_.clear();
    headers_ = file_headers_;
    ++headers_version_;
  }

  void keep_header(const RecordType& type, const TypedRecord& record) {
    for (std::size_t place = 0; place < type.fields.size(); ++place)
      headers_[type.fields[place].name] = record.values[place];
    if (type.role == Role::file_header) file_headers_ = headers_;
    ++headers_version_;
  }

  InputBuffer& source_;
  const definitions::Layout& layout_;
  Totals totals_;
  Level file_{Scope::file, Role::file_header, Role::file_trailer};
  Level batch_{Scope::batch, Role::batch_header, Role::batch_trailer};
  std::optional<Role> last_role_;
  HeaderValues file_headers_;
  HeaderValues headers_;
  std::int64_t headers_version_ = 0;
};

void append_member(std::string& json, const std::string& name, const FieldValue* value) {
  if (json.back() != '{') json += ',';
  append_json_string(json, name);
  json += ':';
  if (value == nullptr || value->is_null) {
    json += "null";
  } else {
    append_json_string(json, value->text);
  }
}

class LayoutCutter final : public Cutter {
 public:
  LayoutCutter(InputBuffer& source, const RecordFormat& format,
               const std::optional<std::pair<FixedForm, Reading>>& reading)
      : Cutter(source),
        format_(format),
        layout_(*format.layout),
        takes_addenda_(layout_.has(Role::addenda)),
        fields_(source, format, reading),
        structure_(source, layout_) {}

  bool advance() override {
    if (is_ahead_) source_.place = place_ahead_;
    while (std::exchange(is_ahead_, false) || fields_.advance(structure_.headers())) {
      const TypedRecord& record = fields_.record();
      const RecordType& type = layout_.types[record.type];
      // Only the record after a message's last addendum shows that it is complete.
      if (is_open_ && type.role != Role::addenda && type.role != Role::filler) {
        is_ahead_ = true;
        place_ahead_ = std::exchange(source_.place, place_);
        return close_message();
      }
      structure_.meet(record);
      if (type.role == Role::addenda) add_addendum(type, record);
      if (type.role != Role::data) continue;
      open_message(type, record);
      if (!takes_addenda_) return close_message();
    }
    if (!source_.ended()) return false;
    structure_.finish();
    return is_open_ && close_message();
  }

  std::string_view body() override { return message_; }
  std::string field(const std::string& name) override { return name == format_.key_field ? key_ : dedup_; }
  [[nodiscard]] Json totals() const override { return structure_.totals().report(); }

 private:
  void open_message(const RecordType& type, const TypedRecord& record) {
    is_open_ = true;
    place_ = source_.place;
    if (format_.key_field) key_ = value_of(*format_.key_field, type, record);
    if (format_.dedup_field) dedup_ = value_of(*format_.dedup_field, type, record);
    if (layout_.keeps_bytes) {
      message_ = record.bytes;
      return;
    }
    message_.clear();
    append_fields(type, record);
    append_included(type);
    if (takes_addenda_) message_ += ",\"addenda\":[";
  }

  void append_fields(const RecordType& type, const TypedRecord& record) {
    message_ += '{';
    for (std::size_t place = 0; place < type.fields.size(); ++place) {
      append_member(message_, type.fields[place].name, &record.values[place]);
      check_length(message_.size());
    }
  }

  // They are the same for all the records of a batch, so their JSON is kept.
  void append_included(const RecordType& type) {
    if (included_for_ != std::pair(&type, structure_.headers_version())) {
      included_for_ = {&type, structure_.headers_version()};
      included_ = " ";
      for (const std::string& name : type.includes) {
        const auto found = structure_.headers().find(name);
        append_member(included_, name, found == structure_.headers().end() ? nullptr : &found->second);
        check_length(included_.size());
      }
    }
    message_.append(included_, 1);
  }

  void add_addendum(const RecordType& type, const TypedRecord& record) {
    if (layout_.keeps_bytes) {
      message_ += record.bytes;
    } else {
      if (message_.back() != '[') message_ += ',';
      append_fields(type, record);
      message_ += '}';
    }
    check_length(message_.size());
  }

  bool close_message() {
    is_open_ = false;
    if (!layout_.keeps_bytes) message_ += takes_addenda_ ? "]}" : "}";
    check_length(message_.size());
    return true;
  }

  [[nodiscard]] const std::string& value_of(const std::string& name, const RecordType& type,
                                            const TypedRecord& record) const {
    if (const auto own = type.find(name)) return record.values[*own].text;
    if (const auto found = structure_.headers().find(name); found != structure_.headers().end())
      return found->second.text;
    std::vector<std::string> names(type.fields.size());
    std::ranges::transform(type.fields, names.begin(), &definitions::Field::name);
    throw Error(Reason::usage,
                fmt::format("the layout's record {} has no field {}{}", type.name, name, suggestion(name, names)));
  }

  const RecordFormat& format_;
  const definitions::Layout& layout_;
  const bool takes_addenda_;
  FieldReader fields_;
  FileStructure structure_;
  bool is_ahead_ = false;  // The reader's record has not been met yet.
  std::int64_t place_ahead_ = 0;

  bool is_open_ = false;
  std::int64_t place_ = 0;
  std::string message_;
  std::string key_;
  std::string dedup_;
  std::string included_;
  std::pair<const RecordType*, std::int64_t> included_for_;
};

}  // namespace

std::unique_ptr<Cutter> layout_cutter(InputBuffer& source, const RecordFormat& format,
                                      const std::optional<std::pair<FixedForm, Reading>>& reading) {
  return std::make_unique<LayoutCutter>(source, format, reading);
}

}  // namespace tpmon::dbq
