#pragma once

// Values for a statement's $1, $2, ... They never become part of the SQL text.

#include <chrono>
#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace tpmon::dbq {

// Sent in binary without a copy, so the bytes must outlive the call that they are passed to.
struct Bytes {
  std::string_view data;
};

// A one-dimensional array in PostgreSQL's binary format.
class Array {
 public:
  enum class Of : std::uint32_t { bytea = 17, bigint = 20, text = 25 };

  explicit Array(Of element);
  void add(std::string_view value);
  void add(std::int64_t value);
  void add_null();

  [[nodiscard]] std::string_view encoded() const { return encoded_; }

 private:
  void count_element();

  std::string encoded_;
  std::uint32_t size_ = 0;
};

std::string interval_text(std::chrono::milliseconds duration);

// NOLINTBEGIN(google-explicit-constructor): a list of parameters reads as a list of values.
class Param {
 public:
  Param(std::nullopt_t /*null*/) {}
  Param(const char* text) : kind_(text == nullptr ? Kind::null : Kind::text), text_(text == nullptr ? "" : text) {}
  Param(std::string text) : kind_(Kind::text), text_(std::move(text)) {}
  Param(Bytes bytes) : kind_(Kind::binary), bytes_(bytes.data) {}
  Param(const Array& array) : Param(Bytes{array.encoded()}) {}
  Param(std::chrono::milliseconds duration) : Param(interval_text(duration)) {}
  template <std::integral Number>
  Param(Number number) : Param(std::to_string(number)) {}
  template <class Id>
  Param(Id id) requires std::is_enum_v<Id> : Param(static_cast<std::underlying_type_t<Id>>(id)) {}
  template <class Value>
  Param(const std::optional<Value>& value) : Param(value ? Param(*value) : Param(std::nullopt)) {}
  // NOLINTEND(google-explicit-constructor)

  [[nodiscard]] const char* data() const;
  [[nodiscard]] int binary_length() const { return static_cast<int>(bytes_.size()); }
  [[nodiscard]] bool binary() const { return kind_ == Kind::binary; }

 private:
  enum class Kind { null, text, binary };
  Kind kind_ = Kind::null;
  std::string text_;
  std::string_view bytes_;
};

using Params = std::vector<Param>;

inline Param null_if_empty(const std::string& text) {
  return text.empty() ? Param(std::nullopt) : Param(text);
}

template <class Numbers>
Array bigint_array(const Numbers& numbers) {
  Array array(Array::Of::bigint);
  for (const auto number : numbers) array.add(static_cast<std::int64_t>(number));
  return array;
}

template <class Texts>
Array text_array(const Texts& texts) {
  Array array(Array::Of::text);
  for (const std::string& text : texts) array.add(text);
  return array;
}

// The three parallel arrays that libpq takes.
struct WireParams {
  explicit WireParams(const Params& params);
  int count;
  std::vector<const char*> values;
  std::vector<int> lengths;
  std::vector<int> formats;
};

}  // namespace tpmon::dbq
