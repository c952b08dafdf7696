#include "definitions/conname.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "definitions/error.hpp"
#include "definitions/values.hpp"

namespace tpmon::definitions {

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

}  // namespace tpmon::definitions
