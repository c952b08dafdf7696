#include "base/endpoint.hpp"

#include <fmt/core.h>

#include <algorithm>

#include <arpa/inet.h>
#include "base/error.hpp"
#include "base/text.hpp"
#include "base/values.hpp"

namespace tpmon {

std::vector<Endpoint> parse_conname(std::string_view text) {
  std::vector<Endpoint> endpoints;
  for (const std::string& part : split(text, ',')) {
    const std::string_view item = trim(part);
    const std::size_t open = item.find('(');
    Endpoint& endpoint = endpoints.emplace_back(Endpoint{std::string(trim(item.substr(0, open)))});
    // One colon is HOST:PORT; an IPv6 address has more.
    if (endpoint.host.empty() || endpoint.host.find_first_of(" )") != std::string::npos ||
        std::ranges::count(endpoint.host, ':') == 1 || (open != std::string_view::npos && !item.ends_with(')'))) {
      throw Error(Reason::usage, fmt::format("'{}' is not HOST or HOST(PORT)", item));
    }
    if (open != std::string_view::npos)
      endpoint.port =
          static_cast<int>(parse_integer(trim(item.substr(open + 1, item.size() - open - 2)), 1, 65'535));
  }
  return endpoints;
}

Endpoint parse_listening_place(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  std::string host(colon == std::string_view::npos ? "localhost" : text.substr(0, colon));
  const bool six = host.starts_with('[') && host.ends_with(']');
  if (six) host = host.substr(1, host.size() - 2);
  if (host == "localhost") host = "127.0.0.1";
  const std::string_view port = text.substr(colon + 1);
  in6_addr unused{};
  if ((host != "*" && inet_pton(six ? AF_INET6 : AF_INET, host.c_str(), &unused) != 1) ||
      port.find_first_not_of("0123456789") != std::string_view::npos)
    throw Error(Reason::usage,
                fmt::format("'{}' is not PORT or ADDRESS:PORT, such as 8080 or 10.0.0.5:8080", text.substr(0, 60)));
  return {host, static_cast<int>(parse_integer(port, 1, 65'535))};
}

}  // namespace tpmon
