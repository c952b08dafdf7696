#pragma once

#include <string>
#include <string_view>

#include "services/runtime/cobol/decimal.hpp"

namespace tpmon::services {

// A numeric-edited picture, with its repetitions written out: "ZZ,ZZ9.99CR".
class EditedPicture {
 public:
  // `point` is the program's decimal point, which is a period or a comma.
  EditedPicture(std::string symbols, char point) : symbols_(std::move(symbols)), point_(point) {}

  // False for one that lays out a date, a time or a code, such as 9999/99/99 or 99B99.
  [[nodiscard]] bool shows_a_quantity() const;
  [[nodiscard]] bool is_only_nines() const { return symbols_.find_first_not_of('9') == std::string::npos; }
  // Whether the item's text leaves out the decimal point or some zeros.
  [[nodiscard]] bool implies_its_scale() const { return symbols_.find_first_of("VP") != std::string::npos; }

  // The number that an item shows, if it is well formed. libcob's own reading takes DB for a positive sign.
  [[nodiscard]] Decimal read(std::string_view item, int scale) const;

 private:
  std::string symbols_;
  char point_;
};

}  // namespace tpmon::services
