#include "dbq/pg/params.hpp"

#include <endian.h>

#include <cstring>

namespace tpmon::dbq {
namespace {

void append_word(std::string& bytes, std::uint32_t value) {
  const std::uint32_t wire = htobe32(value);
  bytes.append(reinterpret_cast<const char*>(&wire), sizeof wire);
}

}  // namespace

Array::Array(Of element) {
  // Dimensions, the has-nulls flag, the element type, the size and the lower bound.
  for (const std::uint32_t word : {1U, 0U, static_cast<std::uint32_t>(element), 0U, 1U})
    append_word(encoded_, word);
}

void Array::add(std::string_view value) {
  append_word(encoded_, static_cast<std::uint32_t>(value.size()));
  encoded_ += value;
  count_element();
}

// The server does not look at the has-nulls flag.
void Array::add_null() {
  append_word(encoded_, UINT32_MAX);
  count_element();
}

void Array::count_element() {
  constexpr std::size_t size_offset = 12;
  const std::uint32_t size = htobe32(++size_);
  std::memcpy(&encoded_[size_offset], &size, sizeof size);
}

void Array::add(std::int64_t value) {
  const std::uint64_t wire = htobe64(value);
  add({reinterpret_cast<const char*>(&wire), sizeof wire});
}

// PostgreSQL 14 reads each field as 32 bits, which in milliseconds is 24 days.
std::string interval_text(std::chrono::milliseconds duration) {
  constexpr std::chrono::hours hour{1};
  return std::to_string(duration / hour) + " hours " + std::to_string((duration % hour).count()) + " ms";
}

const char* Param::data() const {
  if (kind_ == Kind::null) return nullptr;
  return kind_ == Kind::binary && !bytes_.empty() ? bytes_.data() : text_.c_str();
}

WireParams::WireParams(const Params& params)
    : count(static_cast<int>(params.size())),
      values(params.size()),
      lengths(params.size()),
      formats(params.size()) {
  for (std::size_t i = 0; i < params.size(); ++i) {
    values[i] = params[i].data();
    lengths[i] = params[i].binary_length();
    formats[i] = params[i].binary() ? 1 : 0;
  }
}

}  // namespace tpmon::dbq
