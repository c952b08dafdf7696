#include "monitor/security/address.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "base/error.hpp"
#include "base/text.hpp"

namespace tpmon::security {
namespace {

[[noreturn]] void fail(const std::string& why) {
  throw Error(Reason::usage, why);
}

int parse_number(std::string_view text, bool six) {
  unsigned value = 0;
  const auto [end, failure] = std::from_chars(text.begin(), text.end(), value, six ? 16 : 10);
  if (failure == std::errc{} && end == text.end() && value <= (six ? 0xffffU : 255U))
    return static_cast<int>(value);
  if (text.find('/') != std::string_view::npos) fail("there is no CIDR form; write ranges, such as 10.1.0-15.*");
  if (text.find('*') != std::string_view::npos) fail("a '*' must be a whole part");
  fail(fmt::format("'{}' is not a number from 0 to {}; host names are not looked up", text, six ? "ffff" : "255"));
}

}  // namespace

Address Address::parse(const std::string& text) {
  const std::string bare = text.substr(0, text.find('%'));
  in6_addr six{};
  if (inet_pton(AF_INET6, (bare.find(':') == std::string::npos ? "::ffff:" + bare : bare).c_str(), &six) != 1)
    fail(fmt::format("'{}' is not an IP address", text));
  Address address;
  const bool four = IN6_IS_ADDR_V4MAPPED(&six);
  for (int i = four ? 12 : 0; i < 16; i += four ? 1 : 2)
    address.parts.push_back(four ? six.s6_addr[i] : six.s6_addr[i] * 256 + six.s6_addr[i + 1]);
  std::array<char, INET6_ADDRSTRLEN> shown{};
  address.text = inet_ntop(four ? AF_INET : AF_INET6, &six.s6_addr[four ? 12 : 0], shown.data(), shown.size());
  // inet_ntop writes the deprecated ::a.b.c.d with dots, which a pattern may not have.
  if (!four && address.text.find('.') != std::string::npos)
    address.text = fmt::format("::{:x}:{:x}", address.parts[6], address.parts[7]);
  return address;
}

bool Address::is_loopback() const {
  return parts.size() == 4 ? parts[0] == 127 : text == "::1";
}

std::vector<std::string> listening_addresses(const std::string& ipaddr) {
  if (ipaddr.empty() || equal_ignoring_case(ipaddr, "localhost")) return {"127.0.0.1", "::1"};
  if (ipaddr == "*") return {"0.0.0.0", "::"};
  return {Address::parse(ipaddr).text};
}

std::vector<AddressPattern::Part> AddressPattern::parse_parts(std::string_view text, bool six) {
  std::vector<Part> parts;
  for (const std::string& part : split(text, six ? ':' : '.')) {
    if (part == "*") {
      parts.push_back({0, six ? 0xffff : 255, true});
      continue;
    }
    const std::size_t dash = part.find('-');
    const int low = parse_number(part.substr(0, dash), six);
    parts.push_back({low, dash == std::string::npos ? low : parse_number(part.substr(dash + 1), six)});
    if (dash != std::string::npos && parts.back().high <= low)
      fail(fmt::format("the range {} must rise (3346 MQRCCF_IPADDR_RANGE_ERROR)", part));
  }
  return parts;
}

void AddressPattern::stretch(std::size_t size) {
  if (parts_.size() > size) fail("it has too many parts");
  if (parts_.size() > 1 && parts_.back().star && parts_[parts_.size() - 2].star)
    fail("a final '*' already covers the rest, so another cannot stand before it");
  if (parts_.size() == size) return;
  auto star = parts_.back().star ? parts_.end() - 1 : std::ranges::find_if(parts_, &Part::star);
  if (star == parts_.end()) fail("it has too few parts; end it with '*' to match the rest");
  if (!parts_.back().star && std::ranges::count_if(parts_, &Part::star) > 1)
    fail("it is unclear which '*' covers the missing parts");
  parts_.insert(star, size - parts_.size(), Part(*star));
}

AddressPattern::AddressPattern(std::string_view text) try {
  if (text == "*") return;
  std::string_view own = text;
  for (const std::string_view mapped : {"::ffff:", "0:0:0:0:0:ffff:"}) {
    if (lower_case(own).starts_with(mapped) && own.find('.') != std::string_view::npos)
      own.remove_prefix(mapped.size());
  }
  if (own.empty()) fail("it is blank");
  const bool six = own.find(':') != std::string_view::npos;
  const std::size_t gap = own.find("::");
  parts_ = parse_parts(own.substr(0, gap), six);
  if (gap == std::string_view::npos) {
    stretch(six ? 8 : 4);
  } else {
    const std::vector<Part> tail = parse_parts(own.substr(gap + 2), six);
    if (!tail.empty() && tail.back().star) fail("'::' and a final '*' cannot both fill in the missing parts");
    if (parts_.size() + tail.size() > 7) fail("it has too many parts");
    parts_.resize(8 - tail.size());
    parts_.insert(parts_.end(), tail.begin(), tail.end());
  }
  // Such a peer counts as IPv4, so this pattern could never match.
  if (canonical().starts_with("0:0:0:0:0:ffff:")) fail("write an IPv4-mapped address with dots");
} catch (const Error& error) {
  const bool coded = std::string_view(error.what()).ends_with(')');
  fail(fmt::format("'{}' is not an address pattern: {}{}", text, error.what(),
                   coded ? "" : " (3345 MQRCCF_IPADDR_ERROR)"));
}

bool AddressPattern::matches(const Address& address) const {
  return parts_.empty() || std::ranges::equal(parts_, address.parts, [](const Part& part, int value) {
           return part.low <= value && value <= part.high;
         });
}

std::vector<int> AddressPattern::rank() const {
  constexpr int star = -0x10000;
  std::vector<int> rank;
  rank.reserve(parts_.size());
  for (const Part& part : parts_) rank.push_back(part.star ? star : part.low - part.high);
  return parts_.empty() ? std::vector{star} : rank;
}

std::string AddressPattern::spelt(std::size_t count) const {
  const bool six = parts_.size() == 8;
  const auto number = [&](int value) { return six ? fmt::format("{:x}", value) : std::to_string(value); };
  std::string text = parts_.empty() ? "*" : "";
  for (std::size_t i = 0; i < count; ++i) {
    const Part& part = parts_[i];
    text += part.star ? "*" : number(part.low) + (part.low == part.high ? "" : "-" + number(part.high));
    if (i + 1 < parts_.size()) text += six ? ':' : '.';
  }
  return text;
}

std::optional<std::string> AddressPattern::stem() const {
  const auto range =
      std::ranges::find_if(parts_, [](const Part& part) { return !part.star && part.low != part.high; });
  return range == parts_.end() ? std::nullopt : std::optional(spelt(range - parts_.begin()));
}

bool AddressPattern::conflicts_with(const AddressPattern& other) const {
  if (parts_.size() != other.parts_.size()) return false;
  const auto [mine, theirs] = std::ranges::mismatch(parts_, other.parts_);
  if (mine == parts_.end()) return false;
  const auto [first, second] =
      std::minmax(*mine, *theirs, [](const Part& a, const Part& b) { return a.low < b.low; });
  return first.low < second.low && second.low <= first.high && first.high < second.high;
}

}  // namespace tpmon::security
