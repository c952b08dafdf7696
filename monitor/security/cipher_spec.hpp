#pragma once

// MQ's names for the cipher suites that tpmon offers.

#include <string>
#include <string_view>
#include <vector>

namespace tpmon::security {

struct CipherSpec {
  std::string_view name;
  std::string_view openssl_name;
  bool tls13 = false;
  int suite_b_bits = 0;  // The highest level of Suite B that it meets.
};

// What an SSLCIPH value allows, the strongest first. Throws Error(Reason::usage) if it is unknown.
std::vector<CipherSpec> cipher_specs(const std::string& sslciph);

// The lowest level that a SUITEB value allows: 128, 192, or 0 for NONE. Throws Error(Reason::usage) if it is
// unsound.
int suite_b_bits(const std::string& suiteb);

}  // namespace tpmon::security
