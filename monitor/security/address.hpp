#pragma once

// IP addresses, and the patterns of channel authentication records. The parsers throw Error(Reason::usage).

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tpmon::security {

struct Address {
  std::vector<int> parts;  // Four or eight. An IPv4-mapped address has four.
  std::string text;

  static Address parse(const std::string& text);
  [[nodiscard]] bool is_loopback() const;
};

// Where a listener with this IPADDR binds: to loopback if it is blank, and everywhere for '*'.
std::vector<std::string> listening_addresses(const std::string& ipaddr);

class AddressPattern {
 public:
  explicit AddressPattern(std::string_view text);

  [[nodiscard]] bool matches(const Address& address) const;
  // Of two patterns that match one address, the more specific has the higher rank.
  [[nodiscard]] std::vector<int> rank() const;
  // The same for every spelling of one pattern.
  [[nodiscard]] std::string canonical() const { return spelt(parts_.size()); }
  // What precedes its first range, if it has one.
  [[nodiscard]] std::optional<std::string> stem() const;
  // Whether the two first differ in ranges that are neither nested nor apart, so that neither would win.
  [[nodiscard]] bool conflicts_with(const AddressPattern& other) const;

 private:
  struct Part {
    int low = 0;
    int high = 0;
    bool star = false;
    bool operator==(const Part&) const = default;
  };

  static std::vector<Part> parse_parts(std::string_view text, bool six);
  void stretch(std::size_t size);
  [[nodiscard]] std::string spelt(std::size_t count) const;

  std::vector<Part> parts_;  // None for '*', which matches both families.
};

}  // namespace tpmon::security
