#include "services/runtime/cobol/picture.hpp"

namespace tpmon::services {

bool EditedPicture::shows_a_quantity() const {
  constexpr std::size_t npos = std::string::npos;
  const char separator = point_ == '.' ? ',' : '.';
  if (symbols_.find('/') != npos) return false;
  if (symbols_.find_first_not_of(std::string("9B0") + separator) != npos) return true;
  if (symbols_.find_first_of("B0") != npos) return false;
  // 9,999 is thousands, and 99.99.9999 is a date.
  return is_only_nines() || symbols_.ends_with(separator + std::string("999"));
}

Decimal EditedPicture::read(std::string_view item, int scale) const {
  std::string digits;
  std::size_t place = 0;
  for (const char symbol : symbols_) {
    if (symbol == 'V' || symbol == 'P' || place == item.size()) continue;
    const char shown = item[place++];
    if (symbol != '0' && shown >= '0' && shown <= '9') digits += shown;
  }
  const auto shows = [&](std::string_view sign) { return item.find(sign) != std::string_view::npos; };
  return {shows("-") || shows("CR") || shows("DB"), digits, -scale};
}

}  // namespace tpmon::services
