#include "monitor/security/generic_name.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <string>

#include "base/values.hpp"

namespace tpmon::security {

// No character of a name means anything to fnmatch.
bool matches_generic(std::string_view pattern, std::string_view name) {
  return fnmatch(std::string(pattern).c_str(), std::string(name).c_str(), 0) == 0;
}

std::vector<int> generic_rank(std::string_view pattern) {
  enum : int { star, end, literal };
  std::vector<int> rank;
  for (const char letter : pattern) rank.push_back(letter == '*' ? star : literal);
  rank.push_back(end);
  return rank;
}

bool is_generic_name(std::string_view pattern, std::size_t longest) {
  std::string plain(pattern);
  std::ranges::replace(plain, '*', 'A');
  return is_object_name(plain, longest);
}

}  // namespace tpmon::security
