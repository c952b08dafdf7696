#include "dbq/pg/record.hpp"

namespace tpmon::dbq {

// After the count of fields, each has its type, its length or -1, and its bytes.
RecordFields::RecordFields(std::string_view value) {
  for (std::size_t at = 4, field = 0; at < value.size(); ++field) {
    const std::int64_t length = binary_integer(value.substr(at + 4, 4));
    at += 8;
    if (length < 0) continue;
    fields_.at(field) = value.substr(at, length);
    at += length;
  }
}

std::int64_t RecordFields::integer(int field) const {
  return binary_integer(bytes(field));
}

std::int64_t binary_integer(std::string_view value) {
  if (value.empty()) return 0;
  std::uint64_t number = static_cast<signed char>(value[0]) < 0 ? UINT64_MAX : 0;
  for (const char byte : value) number = (number << 8U) | static_cast<unsigned char>(byte);
  return static_cast<std::int64_t>(number);
}

}  // namespace tpmon::dbq
