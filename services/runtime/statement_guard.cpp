#include "services/runtime/statement_guard.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/text.hpp"

namespace tpmon::services {
namespace {

void skip_block_comment(std::string_view& sql) {
  int depth = 0;
  do {
    const int step = static_cast<int>(sql.starts_with("/*")) - static_cast<int>(sql.starts_with("*/"));
    depth += step;
    sql.remove_prefix(step == 0 ? 1 : 2);
  } while (depth > 0 && !sql.empty());
}

std::string_view take_word(std::string_view& sql) {
  const auto letter = [](unsigned char c) { return std::isalpha(c) != 0; };
  while (!sql.empty() && !letter(sql.front())) {
    if (sql.starts_with("/*")) {
      skip_block_comment(sql);
    } else {
      sql.remove_prefix(sql.starts_with("--") ? std::min(sql.find_first_of("\r\n"), sql.size()) : 1);
    }
  }
  const std::string_view word(sql.begin(), std::ranges::find_if_not(sql, letter));
  sql.remove_prefix(word.size());
  return word;
}

}  // namespace

bool allowed_in_service(std::string_view sql) {
  const std::string_view first = take_word(sql);
  if (equal_ignoring_case(first, "rollback")) {
    return equal_ignoring_case(take_word(sql), "to") || equal_ignoring_case(take_word(sql), "to");
  }
  if (equal_ignoring_case(first, "prepare")) return !equal_ignoring_case(take_word(sql), "transaction");
  constexpr std::array<std::string_view, 6> refused{"abort", "begin", "commit", "copy", "end", "start"};
  return std::ranges::none_of(refused, [&](std::string_view word) { return equal_ignoring_case(first, word); });
}

}  // namespace tpmon::services
