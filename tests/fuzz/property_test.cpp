// The fuzzers' checks, on a fixed series of damaged seeds.

#include <gtest/gtest.h>

#include <array>
#include <random>

#include "target.hpp"

namespace tpmon::fuzz {
namespace {

constexpr std::array<std::string_view, 30> awkward{"\n",
                                                   "\r",
                                                   " ",
                                                   "\t",
                                                   "\"",
                                                   "'",
                                                   "\\",
                                                   "#",
                                                   ",",
                                                   ";",
                                                   ":",
                                                   "::",
                                                   "=",
                                                   "*",
                                                   "+",
                                                   "-",
                                                   "(",
                                                   ")",
                                                   ".",
                                                   "0",
                                                   "99999999999999999999",
                                                   "\xff",
                                                   "\xe3\x80\x80",
                                                   "\xef\xbb\xbf",
                                                   "\x1a",
                                                   {"\0", 1},
                                                   "[",
                                                   "{",
                                                   "null",
                                                   "%"};

std::string damaged(const Target& target, std::mt19937& random) {
  const auto below = [&](std::size_t count) { return random() % count; };
  std::string text = target.seeds[below(target.seeds.size())];
  for (std::size_t changes = 1 + below(3); changes > 0; --changes) {
    const std::size_t at = below(text.size() + 1);
    const std::string& other = target.seeds[below(target.seeds.size())];
    switch (below(5)) {
      case 0: text.erase(at, 1 + below(8)); break;
      case 1: text.insert(at, awkward[below(awkward.size())]); break;
      case 2: text.replace(at, 1, 1, static_cast<char>(below(256))); break;
      case 3: text.insert(at, other.substr(below(other.size()), 1 + below(40))); break;
      default: text.resize(at);
    }
  }
  return text;
}

class Parser : public testing::TestWithParam<Target> {};

TEST_P(Parser, AcceptsItsSeeds) {
  for (const std::string& seed : GetParam().seeds) EXPECT_TRUE(GetParam().check(seed)) << seed;
}

TEST_P(Parser, KeepsItsPropertiesOnDamagedInput) {
  constexpr int inputs = 5'000;
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): a failure must repeat.
  int accepted = 0;
  for (int i = 0; i < inputs; ++i) {
    const std::string input = damaged(GetParam(), random);
    ASSERT_NO_THROW(accepted += GetParam().check(input) ? 1 : 0) << testing::PrintToString(input);
  }
  // Or the properties were hardly tried.
  EXPECT_GT(accepted, inputs / 50);
  EXPECT_LT(accepted, inputs);
}

INSTANTIATE_TEST_SUITE_P(Each, Parser, testing::ValuesIn(all_targets()),
                         [](const auto& each) { return each.param.name; });

}  // namespace
}  // namespace tpmon::fuzz
