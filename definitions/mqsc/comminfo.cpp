#include "definitions/mqsc/comminfo.hpp"

#include <arpa/inet.h>

#include <map>

#include "base/error.hpp"
#include "base/values.hpp"

namespace tpmon::definitions {

void check_group_address(const std::string& text) {
  in_addr address{};
  if (inet_pton(AF_INET, text.c_str(), &address) != 1 || !IN_MULTICAST(ntohl(address.s_addr)))
    throw Error(Reason::usage, "'" + text + "' is not a multicast address, from 224.0.0.0 to 239.255.255.255");
}

std::optional<int> parse_ccsid(const std::string& text) {
  if (text == "ASPUB") return std::nullopt;
  return static_cast<int>(parse_integer(text, 1, 65'535));
}

std::optional<int> parse_encoding(const std::string& text) {
  static const std::map<std::string, int> named{{"NORMAL", 273}, {"REVERSED", 546}, {"S390", 785}, {"TNS", 1041}};
  return named.contains(text) ? named.at(text) : parse_ccsid(text);
}

}  // namespace tpmon::definitions
