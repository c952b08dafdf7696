#pragma once

// Made-up files of the layouts that come with tpmon, as lines of their full length.

#include <fmt/core.h>

#include <string>
#include <vector>

namespace tpmon::test {

using Lines = std::vector<std::string>;

inline std::string joined(const Lines& lines, const std::string& after_each) {
  std::string all;
  for (const std::string& line : lines) all += line + after_each;
  return all;
}

// The name is in Shift_JIS.
inline std::string zengin_transfer(std::int64_t account, std::int64_t amount) {
  return fmt::format("20005{:15}001{:19}1{:07}\xb1\xb2{:28}{:010}0{:29}", "BANK", "BRANCH", account, "", amount,
                     "");
}

inline Lines zengin_batch(const std::vector<std::int64_t>& amounts) {
  Lines lines{fmt::format("12100000000042{:40}03010001{:15}100{:15}1{:07}{:17}", "PAYER", "", "", 7, "")};
  std::int64_t total = 0;
  for (const std::int64_t amount : amounts) {
    lines.push_back(zengin_transfer(std::ssize(lines), amount));
    total += amount;
  }
  lines.push_back(fmt::format("8{:06}{:012}{:101}", amounts.size(), total, ""));
  return lines;
}

inline Lines zengin_file(const std::vector<std::int64_t>& amounts) {
  Lines lines = zengin_batch(amounts);
  lines.push_back(fmt::format("9{:119}", ""));
  return lines;
}

// A credit of 12.34 with an addendum, and a debit of 5.00.
inline Lines nacha_file() {
  const auto entry = [](int code, int cents, int trace) {
    return fmt::format("6{}990000013{:17}{:010}{:15}{:22}  {}{:015}", code, "ACCOUNT-1", cents, "", "PAYEE",
                       trace % 2, trace);
  };
  Lines lines{"101 99000001399000001302703010900A094101",
              fmt::format("5200{:36}{:10}PPD{:16}270302   199000001{:07}", "COMPANY", "C1", "PAYROLL", 1),
              entry(22, 1234, 1),
              fmt::format("705{:80}0001{:07}", "FOR MARCH", 1),
              entry(27, 500, 2),
              fmt::format("8200{:06}{:010}{:012}{:012}", 3, 198'000'002, 500, 1234),
              fmt::format("9{:06}{:06}{:08}{:010}{:012}{:012}", 1, 1, 3, 198'000'002, 500, 1234),
              std::string(94, '9')};
  for (std::string& line : lines) line.resize(94, ' ');
  return lines;
}

}  // namespace tpmon::test
