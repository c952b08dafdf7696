#pragma once

// The fields of a value of type record, in binary format. It points into the result that has the value.

#include <array>
#include <cstdint>
#include <string_view>

namespace tpmon::dbq {

class RecordFields {
 public:
  // Every field of an empty value is NULL.
  explicit RecordFields(std::string_view value);

  [[nodiscard]] bool is_null(int field) const { return fields_.at(field).data() == nullptr; }
  [[nodiscard]] std::string_view bytes(int field) const { return fields_.at(field); }
  // Null for NULL. The NUL after it is libpq's, or the first byte of the next field's type, which must be built in.
  [[nodiscard]] const char* c_string(int field) const { return fields_.at(field).data(); }
  // These read NULL as zero.
  [[nodiscard]] std::int64_t integer(int field) const;
  [[nodiscard]] bool boolean(int field) const { return integer(field) != 0; }

 private:
  std::array<std::string_view, 16> fields_;
};

// A signed integer of any width, as PostgreSQL sends it.
std::int64_t binary_integer(std::string_view value);

}  // namespace tpmon::dbq
