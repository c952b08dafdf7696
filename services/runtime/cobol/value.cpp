#include "services/runtime/cobol/value.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>

#include "services/runtime/cobol/picture.hpp"

namespace tpmon::services {
namespace {

constexpr BadValue not_valid{"does not hold a valid number"};
constexpr BadValue too_large{"has too few integer digits for the value", true};
constexpr BadValue too_fine{"has too few decimal places for the value", true};
constexpr BadValue too_coarse{"has too little precision for the value", true};

// Any picture's digits lie within this many places on either side of the point.
constexpr int places = COB_MAX_DIGITS;
constexpr cob_field_attr widest{COB_TYPE_NUMERIC_DISPLAY, 2 * places, places,
                                COB_FLAG_HAVE_SIGN | COB_FLAG_SIGN_SEPARATE | COB_FLAG_SIGN_LEADING, nullptr};

std::string_view bytes_of(const cob_field& item) {
  return {reinterpret_cast<const char*>(item.data), item.size};
}

cob_field field_over(std::string& bytes, const cob_field_attr& attributes) {
  return {bytes.size(), reinterpret_cast<unsigned char*>(bytes.data()), &attributes};
}

template <class Float>
Decimal shortest_form(Float number) {
  const auto decimal = Decimal::parse(fmt::format("{}", number));
  if (!decimal) throw BadValue(not_valid);
  return *decimal;
}

template <class Float>
Decimal read_float(std::string_view bytes) {
  Float number = 0;
  std::memcpy(&number, bytes.data(), sizeof number);
  const Decimal own = shortest_form(number);
  // libcob rounds towards zero, so MOVE 0.1 leaves the neighbour of the number that stands for 0.1.
  const Decimal next =
      shortest_form(std::nextafter(number, std::copysign(std::numeric_limits<Float>::max(), number)));
  constexpr int sure_digits = std::numeric_limits<Float>::digits10;
  return own.significant_digits() > sure_digits && next.significant_digits() <= sure_digits ? next : own;
}

template <class Float>
std::string float_bytes(const Decimal& value) {
  const std::string text = value.text();
  Float number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  if (shortest_form(number) != value) throw BadValue(too_coarse);
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

char decimal_point() {
  return static_cast<char>(libcob()->globals->cob_current_module->decimal_point);
}

EditedPicture picture_of(const cob_field_attr& attributes) {
  std::string symbols;
  for (const cob_pic_symbol* each = attributes.pic; each->symbol != '\0'; ++each)
    symbols.append(each->times_repeated, each->symbol);
  return {symbols, decimal_point()};
}

bool is_number(const cob_field& item) {
  if (item.size == 0) return false;
  if (item.attr->type == COB_TYPE_NUMERIC_EDITED) return picture_of(*item.attr).shows_a_quantity();
  return (item.attr->type & COB_TYPE_NUMERIC) != 0;
}

// How one numeric item lays out its values.
class Layout {
 public:
  explicit Layout(const cob_field& item) : attributes_(*item.attr), size_(item.size) {
    if (has(COB_FLAG_IS_POINTER)) throw BadValue{"is a pointer"};
    // cobc passes 86.25 just as it does 8625 in eight bytes. A BY CONTENT item's attributes are on the stack.
    if (Dl_info module{};
        is(COB_TYPE_NUMERIC_BINARY) && has(COB_FLAG_CONSTANT) && size_ == 8 && dladdr(item.attr, &module) != 0)
      throw BadValue{"is a literal whose decimal point cobc does not pass; quote it, or pass it BY VALUE"};
    // libcob's own MOVE to such an item writes outside it.
    if (is(COB_TYPE_NUMERIC_PACKED) && attributes_.digits > 2 * size_ - (has(COB_FLAG_NO_SIGN_NIBBLE) ? 0 : 1))
      throw BadValue{"is packed and has P in its picture, which GnuCOBOL stores wrongly"};
    // An index or RETURN-CODE, of a type that cob_move does not know.
    if (is(COB_TYPE_NUMERIC_COMP5)) attributes_.type = COB_TYPE_NUMERIC_BINARY;
  }

  [[nodiscard]] std::string text(std::string_view bytes) const {
    const Decimal value = read(std::string(bytes));
    // Programs use these as keys in text columns.
    const bool plain =
        is(COB_TYPE_NUMERIC_EDITED) ? picture_of(attributes_).is_only_nines() : is_unsigned_display();
    if (plain && attributes_.scale == 0 && !value.negative() && value.fraction_digits() == 0)
      return value.padded(std::max<int>(static_cast<int>(size_), value.integer_digits()), 0);
    return value.text(has(COB_FLAG_IS_FP) ? 0 : attributes_.scale);
  }

  [[nodiscard]] std::string bytes(const Decimal& value) const {
    if (is(COB_TYPE_NUMERIC_FLOAT)) return float_bytes<float>(value);
    if (is(COB_TYPE_NUMERIC_DOUBLE)) return float_bytes<double>(value);
    if (value.negative() && !has(COB_FLAG_HAVE_SIGN))
      throw BadValue{"has no sign, and the value is negative", true};
    if (value.fraction_digits() > (has(COB_FLAG_IS_FP) ? places : std::max<int>(0, attributes_.scale)))
      throw BadValue(too_fine);
    if (value.integer_digits() > (attributes_.scale < 0 ? attributes_.digits : places)) throw BadValue(too_large);
    // What fits depends on the usage and on cobc's options, and a MOVE drops the rest without a word.
    std::string stored = moved(value.negative(), value);
    if (read(stored) != value)
      throw BadValue(attributes_.scale < 0 || has(COB_FLAG_IS_FP) ? too_coarse : too_large);
    return stored;
  }

  [[nodiscard]] std::string null_bytes() const {
    if (!is_unsigned_display() && !is(COB_TYPE_NUMERIC_EDITED)) throw BadValue{"cannot hold NULL"};
    std::string spaces(size_, ' ');
    if (moved(false, Decimal(false, "0", 0)) == spaces)
      throw BadValue{"shows zero as spaces, so it cannot hold NULL"};
    return spaces;
  }

 private:
  [[nodiscard]] bool is(unsigned type) const { return attributes_.type == type; }
  [[nodiscard]] bool has(unsigned flag) const { return (attributes_.flags & flag) != 0; }
  [[nodiscard]] bool is_unsigned_display() const {
    return is(COB_TYPE_NUMERIC_DISPLAY) && !has(COB_FLAG_HAVE_SIGN);
  }

  [[nodiscard]] std::string moved(bool negative, const Decimal& value) const {
    std::string wide = (negative ? "-" : "+") + value.padded(places, places);
    std::string stored(size_, ' ');
    cob_field from = field_over(wide, widest);
    cob_field to = field_over(stored, attributes_);
    libcob()->move(&from, &to);
    return stored;
  }

  // It takes a copy, because libcob writes to the sign of an item that it reads.
  [[nodiscard]] Decimal read(std::string bytes) const {
    if (is(COB_TYPE_NUMERIC_FLOAT)) return read_float<float>(bytes);
    if (is(COB_TYPE_NUMERIC_DOUBLE)) return read_float<double>(bytes);
    if (is(COB_TYPE_NUMERIC_EDITED)) return read_edited(bytes);
    std::string wide(1 + 2 * places, '0');
    cob_field from = field_over(bytes, attributes_);
    cob_field to = field_over(wide, widest);
    if (libcob()->is_numeric(&from) == 0) throw BadValue(not_valid);
    libcob()->move(&from, &to);
    if (has(COB_FLAG_IS_FP) && libcob()->compare(&from, &to) != 0)
      throw BadValue{"holds a number with more than 38 digits on one side of its point"};
    return {wide[0] == '-', wide.substr(1), -places};
  }

  [[nodiscard]] Decimal read_edited(const std::string& bytes) const {
    const EditedPicture picture = picture_of(attributes_);
    Decimal shown = picture.read(bytes, attributes_.scale);
    // A small negative number may have been cut to a zero that keeps its sign.
    if (moved(shown.negative(), shown) == bytes || moved(true, shown) == bytes) return shown;
    // The item may be part of a record that came from outside, with a plain number in it.
    const auto plain = Decimal::parse(bytes, decimal_point());
    if (!plain || picture.implies_its_scale()) throw BadValue(not_valid);
    return *plain;
  }

  cob_field_attr attributes_;
  std::size_t size_;
};

}  // namespace

std::string value_of(const cob_field& item) {
  const std::string_view bytes = bytes_of(item);
  if (is_number(item)) return Layout(item).text(bytes);
  return std::string(bytes.substr(0, bytes.find_last_not_of(std::string_view(" \0", 2)) + 1));
}

bool store_value(const char* value, const cob_field& item) {
  std::string bytes = value == nullptr ? "" : value;
  if (is_number(item)) {
    if ((item.attr->flags & COB_FLAG_CONSTANT) != 0) throw BadValue{"is a literal, or is passed BY CONTENT"};
    const Layout layout(item);
    const auto number = Decimal::parse(bytes);
    if (value != nullptr && !number) throw BadValue{"is numeric, and the value is not a number"};
    bytes = number ? layout.bytes(*number) : layout.null_bytes();
  }
  const bool fitted = bytes.size() <= item.size;
  if (!fitted && Decimal::parse(bytes)) throw BadValue{"is too short for the number", true};
  bytes.resize(item.size, ' ');
  std::ranges::copy(bytes, item.data);
  return fitted;
}

}  // namespace tpmon::services
