#include "monitor/security/keys.hpp"

#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/provider.h>
#include <openssl/ssl.h>

#include <cstring>

#include "base/files.hpp"
#include "base/openssl_error.hpp"
#include "base/trust.hpp"
#include "monitor/security/cipher_spec.hpp"

namespace tpmon::security {
namespace {

// At least 112 bits of strength.
constexpr int security_level = 2;

template <class Handle, auto release>
using Owned = std::unique_ptr<Handle, std::integral_constant<decltype(release), release>>;
using Context = Owned<SSL_CTX, SSL_CTX_free>;

unsigned long suite_b_flags(int bits) {
  return bits == 0 ? 0 : bits == 128 ? X509_V_FLAG_SUITEB_128_LOS : X509_V_FLAG_SUITEB_192_LOS;
}

}  // namespace

void check_openssl(bool done, const std::string& what) {
  const std::string why = openssl_cause();
  ERR_clear_error();
  if (!done) throw Error(Reason::definitions, fmt::format("cannot {}: {}", what, why));
}

void load_identity(SSL_CTX* context, const std::string& certificate, const std::string& key) {
  SSL_CTX_set_security_level(context, security_level);
  // Or an encrypted key would have OpenSSL wait at the terminal.
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return -1; });
  check_openssl(SSL_CTX_use_certificate_chain_file(context, certificate.c_str()) == 1, "use " + certificate);
  check_openssl(SSL_CTX_use_PrivateKey_file(context, key.c_str(), SSL_FILETYPE_PEM) == 1 &&
                    SSL_CTX_check_private_key(context) == 1,
                "use " + key + " as that certificate's unencrypted key");
}

std::string label_of(const Policy& policy, const mqsc::Object* channel) {
  if (channel != nullptr && !(*channel)["CERTLABL"].empty()) return (*channel)["CERTLABL"];
  return policy.manager["CERTLABL"].empty() ? "tls" : policy.manager["CERTLABL"];
}

bool has_tls(const mqsc::Object& channel) {
  return (channel.serves_clients() || channel.receives() || channel.sends()) && !channel["SSLCIPH"].empty();
}

struct Keys::Loaded {
  Owned<OSSL_LIB_CTX, OSSL_LIB_CTX_free> library;
  std::vector<Owned<OSSL_PROVIDER, OSSL_PROVIDER_unload>> providers;
  Context context;
  std::map<std::string, Context> identities;  // Each only holds a label's certificates and key.
  std::string problem;

  void use_fips() {
    library.reset(OSSL_LIB_CTX_new());
    // The provider's self-test needs what the system's configuration says of it.
    OSSL_LIB_CTX_load_config(library.get(), nullptr);
    for (const char* name : {"fips", "base"}) providers.emplace_back(OSSL_PROVIDER_load(library.get(), name));
    ERR_clear_error();
    if (!providers[0] || !providers[1] || EVP_default_properties_enable_fips(library.get(), 1) != 1)
      throw Error(Reason::refused,
                  "the queue manager has SSLFIPS(YES), and OpenSSL's FIPS provider is not installed");
  }

  [[nodiscard]] Context new_context() const {
    Context made(SSL_CTX_new_ex(library.get(), nullptr, TLS_method()));
    check_openssl(made != nullptr, "start TLS");
    SSL_CTX_set_security_level(made.get(), security_level);
    return made;
  }

  void load_identity(const Order& order, const std::string& label) {
    SSL_CTX* holder = (identities[label] = new_context()).get();
    const std::string stem = order.repository / label;
    security::load_identity(holder, stem + ".crt", stem + ".key");
    if (order.suite_b_bits == 0) return;
    STACK_OF(X509)* chain = nullptr;
    SSL_CTX_get0_chain_certs(holder, &chain);
    X509* own = SSL_CTX_get0_certificate(holder);
    int verdict = X509_chain_check_suiteb(nullptr, own, chain, suite_b_flags(order.suite_b_bits));
    const int signature = X509_get_signature_nid(own);
    if (verdict == X509_V_OK && signature != NID_ecdsa_with_SHA384 &&
        (signature != NID_ecdsa_with_SHA256 || order.suite_b_bits > 128)) {
      verdict = X509_V_ERR_SUITE_B_INVALID_SIGNATURE_ALGORITHM;
    }
    if (verdict != X509_V_OK) {
      throw Error(Reason::definitions, fmt::format("{}.crt does not meet SUITEB: {} (2592 MQRC_SUITE_B_ERROR)",
                                                   stem, X509_verify_cert_error_string(verdict)));
    }
  }

  // With no ca.crt, no client's certificate is trusted.
  void load_trust(const Order& order) const {
    tpmon::load_trust(context.get(), order.repository, library.get());
    const unsigned long flags = suite_b_flags(order.suite_b_bits) | (order.strict ? X509_V_FLAG_X509_STRICT : 0);
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context.get()), flags);
  }
};

Keys::Order Keys::Order::of(const Policy& policy, const std::filesystem::path& base) {
  const mqsc::Object& manager = policy.manager;
  Order order{manager["SSLKEYR"].empty() ? base / "tls" : base / manager["SSLKEYR"],
              {},
              manager["SSLFIPS"] == "YES",
              manager["CERTVPOL"] == "RFC5280",
              security::suite_b_bits(manager["SUITEB"]),
              manager.generation};
  for (const auto& [name, channel] : policy.channels) {
    if (!has_tls(channel)) continue;
    order.any_tls = true;
    const std::string label = label_of(policy, &channel);
    // A sender may do without a certificate, unless one is named.
    if (!channel.sends() || label != "tls" || is_present(order.repository / "tls.crt")) order.labels.insert(label);
  }
  return order;
}

Keys::Keys(const Order& order) : loaded_(std::make_unique<Loaded>()) {
  if (order.fips) loaded_->use_fips();
  loaded_->context = loaded_->new_context();
  if (!order.any_tls) return;
  for (const std::string& label : order.labels) {
    try {
      loaded_->load_identity(order, label);
    } catch (const Error& error) {
      loaded_->identities.erase(label);
      loaded_->problem = error.what();
    }
  }
  loaded_->load_trust(order);
  // A resumed session would skip the checks of a certificate that has since been revoked.
  SSL_CTX_set_options(context(), SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION | SSL_OP_CIPHER_SERVER_PREFERENCE);
  SSL_CTX_set_session_cache_mode(context(), SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context(), 0);
  if (order.suite_b_bits > 0) {
    const bool low = order.suite_b_bits == 128;
    const char* signatures = low ? "ECDSA+SHA384:ECDSA+SHA256" : "ECDSA+SHA384";
    check_openssl(SSL_CTX_set1_groups_list(context(), low ? "P-384:P-256" : "P-384") == 1 &&
                      SSL_CTX_set1_sigalgs_list(context(), signatures) == 1 &&
                      SSL_CTX_set1_client_sigalgs_list(context(), signatures) == 1,
                  "keep to Suite B");
  }
}

Keys::~Keys() = default;

ssl_ctx_st* Keys::context() const {
  return loaded_->context.get();
}

const std::string& Keys::problem() const {
  return loaded_->problem;
}

ssl_ctx_st* Keys::identity(const std::string& label) const {
  const auto found = loaded_->identities.find(label);
  return found == loaded_->identities.end() ? nullptr : found->second.get();
}

}  // namespace tpmon::security
