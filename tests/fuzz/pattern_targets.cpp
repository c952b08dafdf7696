// Patterns and values. An input's first line is a pattern, and the rest is what it is tried on.

#include <regex>

#include "base/endpoint.hpp"
#include "base/values.hpp"
#include "monitor/security/address.hpp"
#include "monitor/security/peer_name.hpp"
#include "services/client/settings.hpp"
#include "target.hpp"

namespace tpmon::fuzz {
namespace {

using namespace security;

std::pair<std::string, std::string> halves(const std::string& input) {
  const std::size_t end = input.find('\n');
  return {input.substr(0, end), end == std::string::npos ? "" : input.substr(end + 1)};
}

bool check_address(const std::string& input) {
  const auto both = halves(input);
  const auto address = accepted([&] { return Address::parse(both.second); });
  if (address) require(AddressPattern(address->text).matches(*address), "an address is a pattern for itself");

  const auto pattern = accepted([&] { return AddressPattern(both.first); });
  if (!pattern) return false;
  // It spells out each part that a final star covers, as a user may not.
  static const std::regex stars(R"(([.:]\*)+$)");
  const AddressPattern again(std::regex_replace(pattern->canonical(), stars, "$1"));
  require_same(pattern->canonical(), again.canonical(), "the canonical form reads back");
  require(!address || again.matches(*address) == pattern->matches(*address), "spelling does not change a match");
  if (address && pattern->matches(*address))
    require(AddressPattern(address->text).rank() >= pattern->rank(), "the address itself is the most specific");
  if (const auto other = accepted([&] { return AddressPattern(both.second); }))
    require(pattern->conflicts_with(*other) == other->conflicts_with(*pattern), "a conflict is mutual");
  return true;
}

bool check_peer(const std::string& input) {
  const auto both = halves(input);
  const auto name = accepted([&] { return PeerName::parse(both.second); });
  if (name) {
    require(PeerName::parse(name->text()).parts == name->parts, "a name reads back");
    const auto own = accepted([&] { return PeerPattern(name->text()); });
    require(!own || own->matches(*name), "a name is a pattern for itself");
  }

  const auto pattern = accepted([&] { return PeerPattern(both.first); });
  if (!pattern) return false;
  const PeerPattern again(pattern->canonical());
  require_same(pattern->canonical(), again.canonical(), "the canonical form reads back");
  require(again.rank() == pattern->rank(), "spelling does not change the rank");
  require(!name || again.matches(*name) == pattern->matches(*name), "spelling does not change a match");
  return true;
}

bool check_values(const std::string& input) {
  using namespace definitions;
  const auto duration = accepted([&] { return parse_duration(input); });
  require(!duration || parse_duration(format_duration(*duration)) == *duration, "a duration reads back");
  const auto endpoints = accepted([&] { return parse_conname(input); });
  for (const Endpoint& each : endpoints.value_or(std::vector<Endpoint>{}))
    require(parse_conname(each.text()) == std::vector{each}, "a connection name reads back");
  const auto place = accepted([&] { return parse_listening_place(input); });
  require(!place || parse_listening_place(place->authority()) == *place, "a place to listen reads back");
  const auto settings = accepted([&] { return client::settings_for(input, {}); });
  require(!settings || !settings->endpoints.empty(), "a URL names a host");
  return duration || endpoints || place || settings;
}

}  // namespace

std::vector<Target> pattern_targets() {
  return {
      {"address",
       check_address,
       {"10.1-4.*\n10.2.3.4", "10.*.0-15.7\n10.*.8-20.7", "2001:db8::1-f\n2001:db8::2",
        "::ffff:10.*\n::ffff:10.0.0.1", "*\nfe80::1%eth0", "1:*:8\n1::8"}},
      {"peer",
       check_peer,
       {"CN=shop*, OU=a, OU=\"b, c\"; O=*Bank\nCN=shop1,OU=a,OU=b\\, c,O=The Bank",
        "E=*@x.org,DC=x,DC=org,S=\" a \"\nMAIL=a@x.org,DC=x,DC=org,ST=\" a \"", "CN=\\*\nCN=\\*"}},
      {"values",
       check_values,
       {"1.5 min", "250ms", "hq(1414), 10.0.0.1,::1(5)", "[::1]:8414", "*:80",
        "amqps://ann:p%40ss@hq:1414,[::1]/APP"}},
  };
}

}  // namespace tpmon::fuzz
