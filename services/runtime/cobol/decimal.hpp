#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tpmon::services {

// An exact number. Each value has one form, so that == compares values.
class Decimal {
 public:
  // `digits` times ten to the power of `exponent`.
  Decimal(bool negative, std::string_view digits, int exponent);

  // As SQL writes one, with any spaces around it: "-86.25", ".5", "1e+20". NaN and Infinity are not numbers.
  static std::optional<Decimal> parse(std::string_view text, char point = '.');

  [[nodiscard]] bool negative() const { return negative_; }
  [[nodiscard]] int significant_digits() const { return static_cast<int>(digits_.size()); }
  [[nodiscard]] int integer_digits() const;
  [[nodiscard]] int fraction_digits() const;

  // With no sign or point, and filled out with zeros. It must have no more digits than these.
  [[nodiscard]] std::string padded(int integer_places, int fraction_places) const;
  // With no exponent, and with at least this many digits after the point.
  [[nodiscard]] std::string text(int fraction_places = 0) const;

  bool operator==(const Decimal&) const = default;

 private:
  bool negative_ = false;
  std::string digits_;  // With no zero at either end.
  int exponent_ = 0;
};

}  // namespace tpmon::services
