#include "monitor/security/cipher_spec.hpp"

#include <fmt/core.h>

#include <array>

#include "base/error.hpp"
#include "base/text.hpp"

namespace tpmon::security {
namespace {

constexpr std::array<CipherSpec, 16> offered{{
    {"TLS_AES_256_GCM_SHA384", "TLS_AES_256_GCM_SHA384", true},
    {"TLS_CHACHA20_POLY1305_SHA256", "TLS_CHACHA20_POLY1305_SHA256", true},
    {"TLS_AES_128_GCM_SHA256", "TLS_AES_128_GCM_SHA256", true},
    {"TLS_AES_128_CCM_SHA256", "TLS_AES_128_CCM_SHA256", true},
    {"ECDHE_ECDSA_AES_256_GCM_SHA384", "ECDHE-ECDSA-AES256-GCM-SHA384", false, 192},
    {"ECDHE_ECDSA_AES_128_GCM_SHA256", "ECDHE-ECDSA-AES128-GCM-SHA256", false, 128},
    {"ECDHE_RSA_AES_256_GCM_SHA384", "ECDHE-RSA-AES256-GCM-SHA384"},
    {"ECDHE_RSA_AES_128_GCM_SHA256", "ECDHE-RSA-AES128-GCM-SHA256"},
    {"ECDHE_ECDSA_AES_256_CBC_SHA384", "ECDHE-ECDSA-AES256-SHA384"},
    {"ECDHE_ECDSA_AES_128_CBC_SHA256", "ECDHE-ECDSA-AES128-SHA256"},
    {"ECDHE_RSA_AES_256_CBC_SHA384", "ECDHE-RSA-AES256-SHA384"},
    {"ECDHE_RSA_AES_128_CBC_SHA256", "ECDHE-RSA-AES128-SHA256"},
    {"TLS_RSA_WITH_AES_256_GCM_SHA384", "AES256-GCM-SHA384"},
    {"TLS_RSA_WITH_AES_128_GCM_SHA256", "AES128-GCM-SHA256"},
    {"TLS_RSA_WITH_AES_256_CBC_SHA256", "AES256-SHA256"},
    {"TLS_RSA_WITH_AES_128_CBC_SHA256", "AES128-SHA256"},
}};

}  // namespace

std::vector<CipherSpec> cipher_specs(const std::string& sslciph) {
  const bool either = sslciph == "ANY" || sslciph == "ANY_TLS12_OR_HIGHER";
  const bool any13 = either || sslciph == "ANY_TLS13" || sslciph == "ANY_TLS13_OR_HIGHER";
  const bool any12 = either || sslciph == "ANY_TLS12";
  std::vector<CipherSpec> allowed;
  std::vector<std::string> names{"ANY_TLS12", "ANY_TLS13", "ANY_TLS12_OR_HIGHER", "ANY_TLS13_OR_HIGHER"};
  for (const CipherSpec& spec : offered) {
    if (spec.name == sslciph || (spec.tls13 ? any13 : any12)) allowed.push_back(spec);
    names.emplace_back(spec.name);
  }
  if (allowed.empty()) {
    throw Error(Reason::usage, fmt::format("SSLCIPH({}) is not a CipherSpec of TLS 1.2 or 1.3 that tpmon offers{}",
                                           sslciph, suggestion(sslciph, names)));
  }
  return allowed;
}

int suite_b_bits(const std::string& suiteb) {
  if (suiteb == "NONE") return 0;
  if (suiteb.find("NONE") != std::string::npos)
    throw Error(Reason::usage, "SUITEB(NONE) cannot be combined with a level");
  return suiteb.find("128_BIT") == std::string::npos ? 192 : 128;
}

}  // namespace tpmon::security
