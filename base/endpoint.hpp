#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tpmon {

struct Endpoint {
  std::string host;
  int port = 1414;

  [[nodiscard]] std::string text() const { return host + "(" + std::to_string(port) + ")"; }
  // As a URL has it.
  [[nodiscard]] std::string authority() const {
    return (host.find(':') == std::string::npos ? host : "[" + host + "]") + ":" + std::to_string(port);
  }
  bool operator==(const Endpoint&) const = default;
};

// MQ's list of HOST or HOST(PORT), with commas between. Throws Error(Reason::usage).
std::vector<Endpoint> parse_conname(std::string_view text);
// Where to listen: PORT, ADDRESS:PORT or [ADDRESS]:PORT. With no address it is loopback, and * is every address.
Endpoint parse_listening_place(std::string_view text);

}  // namespace tpmon
