#include "dbq/load/files/numbers.hpp"

#include <fmt/compile.h>

#include <algorithm>

namespace tpmon::dbq {
namespace {

using definitions::Field;

// A last digit with its sign punched over it, as each is written once EBCDIC has become ASCII.
constexpr std::string_view positive_digits = "{ABCDEFGHI";
constexpr std::string_view negative_digits = "}JKLMNOPQR";
// As COBOL on an ASCII machine writes them.
constexpr std::string_view ascii_negative_digits = "pqrstuvwxy";

class Digits {
 public:
  void add(int digit) {
    is_sound_ = is_sound_ && digit >= 0 && digit <= 9 && ++count_ <= definitions::most_digits;
    if (is_sound_) units_ = units_ * 10 + digit;
  }
  void add(std::string_view text) {
    for (const char letter : text) add(letter - '0');
  }
  void take_sign(bool is_negative) {
    is_sound_ = is_sound_ && !std::exchange(has_sign_, true);
    is_negative_ = is_negative;
  }
  // A sign of its own, at either end.
  void take_separate_sign(std::string_view& text) {
    if (text.starts_with('+') || text.starts_with('-')) {
      take_sign(text.front() == '-');
      text.remove_prefix(1);
    } else if (text.ends_with('+') || text.ends_with('-')) {
      take_sign(text.back() == '-');
      text.remove_suffix(1);
    }
  }
  void add_punched(char letter) {
    for (const std::string_view punched : {positive_digits, negative_digits, ascii_negative_digits}) {
      if (const std::size_t digit = punched.find(letter); digit != std::string_view::npos) {
        take_sign(punched != positive_digits);
        return add(static_cast<int>(digit));
      }
    }
    add(letter - '0');
  }

  [[nodiscard]] std::optional<Number> number(const Field& field, int scale) const {
    if (!is_sound_ || count_ == 0 || (is_negative_ && !field.is_signed)) return std::nullopt;
    return Number{is_negative_ ? -units_ : units_, scale};
  }

 private:
  Units units_ = 0;
  int count_ = 0;
  bool is_sound_ = true;
  bool has_sign_ = false;
  bool is_negative_ = false;
};

std::optional<Number> read_zoned(std::string_view text, const Field& field) {
  Digits digits;
  if (field.is_signed) digits.take_separate_sign(text);
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool may_be_punched = field.is_signed && (i == 0 || i + 1 == text.size());
    may_be_punched ? digits.add_punched(text[i]) : digits.add(text[i] - '0');
  }
  return digits.number(field, field.scale.value_or(0));
}

std::optional<Number> read_decimal(std::string_view text, const Field& field, const definitions::Layout& layout) {
  Digits digits;
  digits.take_separate_sign(text);
  const std::size_t point = text.find(layout.decimal_mark);
  const std::string_view whole = text.substr(0, point);
  std::string_view fraction = point == std::string_view::npos ? "" : text.substr(point + 1);
  // Only between groups of three, so that a mark which was meant as the point is not dropped.
  const bool is_grouped = layout.thousands_mark && whole.find(*layout.thousands_mark) != std::string_view::npos;
  for (std::size_t i = 0; i < whole.size(); ++i) {
    if (!is_grouped || (whole.size() - i) % 4 != 0) {
      digits.add(whole[i] - '0');
    } else if (i == 0 || whole[0] == '0' || whole[i] != layout.thousands_mark) {
      return std::nullopt;
    }
  }
  const std::size_t scale = field.scale.value_or(fraction.size());
  if (fraction.size() > scale || text.find_first_of("0123456789") == std::string_view::npos) return std::nullopt;
  digits.add(fraction);
  digits.add(std::string(scale - fraction.size(), '0'));
  return digits.number(field, static_cast<int>(scale));
}

std::optional<Number> read_packed(std::string_view bytes, const Field& field) {
  Digits digits;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    digits.add(static_cast<unsigned char>(bytes[i]) >> 4);
    if (i + 1 < bytes.size()) digits.add(bytes[i] & 0xf);
  }
  const int sign = bytes.back() & 0xf;
  if (sign < 0xa) return std::nullopt;
  digits.take_sign(sign == 0xb || sign == 0xd);
  return digits.number(field, field.scale.value_or(0));
}

Number read_binary(std::string_view bytes, const Field& field) {
  Units units = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    const char byte = bytes[field.is_little_endian ? bytes.size() - 1 - i : i];
    units = units * 256 +
            (i == 0 && field.is_signed ? static_cast<signed char>(byte) : static_cast<unsigned char>(byte));
  }
  return {units, field.scale.value_or(0)};
}

}  // namespace

Units power_of_ten(int exponent) {
  Units power = 1;
  while (exponent-- > 0) power *= 10;
  return power;
}

void Number::append_to(std::string& text) const {
  if (units < 0) text += '-';
  const std::size_t start = text.size();
  const Units size = units < 0 ? -units : units;
  // Dividing 128 bits is slow, and money seldom needs them.
  text += size <= INT64_MAX ? fmt::to_string(static_cast<std::int64_t>(size)) : fmt::to_string(size);
  if (scale == 0) return;
  text.insert(start, std::max<int>(0, scale + 1 - static_cast<int>(text.size() - start)), '0');
  text.insert(text.size() - scale, 1, '.');
}

std::string Number::text() const {
  std::string all;
  append_to(all);
  return all;
}

bool Number::rescale(int wider_scale) {
  for (; scale < wider_scale; ++scale) {
    if (__builtin_mul_overflow(units, 10, &units)) return false;
  }
  return true;
}

bool Number::add(Number other) {
  return rescale(other.scale) && other.rescale(scale) && !__builtin_add_overflow(units, other.units, &units);
}

// By the bytes themselves, since EBCDIC's code pages give the signed zeros different characters.
std::string number_text_from_ebcdic(std::string_view bytes) {
  std::string text;
  for (const unsigned char byte : bytes) {
    const std::string_view zone = byte >> 4 == 0xf   ? "0123456789"
                                  : byte >> 4 == 0xc ? positive_digits
                                  : byte >> 4 == 0xd ? negative_digits
                                                     : "";
    const std::size_t mark = std::string_view("\x40\x4e\x60\x4b\x6b\x7d").find(static_cast<char>(byte));
    text += (byte & 0xfU) < zone.size() ? zone[byte & 0xfU] : mark != std::string_view::npos ? " +-.,'"[mark] : '?';
  }
  return text;
}

std::optional<Number> read_number(std::string_view bytes, const Field& field, const definitions::Layout& layout) {
  switch (field.type) {
    case Field::Type::decimal: return read_decimal(bytes, field, layout);
    case Field::Type::packed: return read_packed(bytes, field);
    case Field::Type::binary: return read_binary(bytes, field);
    default: return read_zoned(bytes, field);
  }
}

}  // namespace tpmon::dbq
