#pragma once

// Distinguished names, and SSLPEER's patterns for them. The parsers throw Error(Reason::usage).

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace tpmon::security {

struct PeerName {
  // Each attribute, by MQ's name for it, with its value. They are in the certificate's own order.
  std::vector<std::pair<std::string, std::string>> parts;

  static PeerName parse(std::string_view text);
  [[nodiscard]] std::vector<std::string> values(std::string_view attribute) const;
  // As parse() takes it.
  [[nodiscard]] std::string text() const;
};

class PeerPattern {
 public:
  explicit PeerPattern(std::string_view text);

  [[nodiscard]] bool matches(const PeerName& name) const;
  // Of two patterns that match one name, the more specific has the higher rank.
  [[nodiscard]] std::vector<int> rank() const;
  // The same for every spelling of one pattern.
  [[nodiscard]] std::string canonical() const;

  struct Value {
    std::string text;
    bool star_before = false;
    bool star_after = false;
  };

 private:
  std::map<std::string, std::vector<Value>, std::less<>> values_;
};

}  // namespace tpmon::security
