#include "services/runtime/cobol/decimal.hpp"

#include <algorithm>

namespace tpmon::services {
namespace {

// Returns whether it was a minus.
bool take_sign(std::string_view& text) {
  const bool minus = text.starts_with('-');
  if (minus || text.starts_with('+')) text.remove_prefix(1);
  return minus;
}

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return digits;
}

bool take_one_of(std::string_view& text, std::string_view letters) {
  const bool found = text.find_first_of(letters) == 0;
  if (found) text.remove_prefix(1);
  return found;
}

}  // namespace

Decimal::Decimal(bool negative, std::string_view digits, int exponent) {
  const std::size_t first = digits.find_first_not_of('0');
  if (first == std::string_view::npos) return;
  const std::size_t end = digits.find_last_not_of('0') + 1;
  negative_ = negative;
  digits_ = digits.substr(first, end - first);
  exponent_ = exponent + static_cast<int>(digits.size() - end);
}

std::optional<Decimal> Decimal::parse(std::string_view text, char point) {
  constexpr std::size_t longest_exponent_digits = 4;
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  const bool negative = take_sign(text);
  const std::string whole(take_digits(text));
  const std::string fraction(take_one_of(text, {&point, 1}) ? take_digits(text) : "");
  int exponent = 0;
  if (take_one_of(text, "eE")) {
    const int direction = take_sign(text) ? -1 : 1;
    const std::string power(take_digits(text));
    if (power.empty() || power.size() > longest_exponent_digits) return std::nullopt;
    exponent = direction * std::stoi(power);
  }
  if ((whole.empty() && fraction.empty()) || text.find_first_not_of(' ') != std::string_view::npos)
    return std::nullopt;
  return Decimal(negative, whole + fraction, exponent - static_cast<int>(fraction.size()));
}

int Decimal::integer_digits() const {
  return std::max(0, significant_digits() + exponent_);
}

int Decimal::fraction_digits() const {
  return std::max(0, -exponent_);
}

std::string Decimal::padded(int integer_places, int fraction_places) const {
  return std::string(integer_places - significant_digits() - exponent_, '0') + digits_ +
         std::string(fraction_places + exponent_, '0');
}

std::string Decimal::text(int fraction_places) const {
  const int whole = std::max(1, integer_digits());
  const int fraction = std::max(fraction_places, fraction_digits());
  std::string text = padded(whole, fraction);
  if (fraction > 0) text.insert(whole, ".");
  return negative_ ? "-" + text : text;
}

}  // namespace tpmon::services
