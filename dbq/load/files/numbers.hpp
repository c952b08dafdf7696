#pragma once

// The numbers in a layout's fields. They stay decimal throughout.

#include <optional>
#include <string>
#include <string_view>

#include "definitions/layout/layout.hpp"

namespace tpmon::dbq {

__extension__ using Units = __int128;

// `units` divided by ten to the power of `scale`.
struct Number {
  Units units = 0;
  int scale = 0;

  void append_to(std::string& text) const;
  [[nodiscard]] std::string text() const;
  // These two return false if the digits would not fit.
  [[nodiscard]] bool rescale(int wider_scale);
  [[nodiscard]] bool add(Number other);
};

Units power_of_ten(int exponent);

// The characters that numbers are written with. Any other byte becomes '?'.
std::string number_text_from_ebcdic(std::string_view bytes);

// Nothing if the bytes are not a number as the field describes it. Those of text are ASCII, with no blanks around
// them.
std::optional<Number> read_number(std::string_view bytes, const definitions::Field& field,
                                  const definitions::Layout& layout);

}  // namespace tpmon::dbq
