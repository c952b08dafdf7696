#include "monitor/security/tls.hpp"

#include <fmt/format.h>
#include <openssl/err.h>
#include <openssl/provider.h>
#include <openssl/ssl.h>

#include <algorithm>
#include <span>

#include "definitions/values.hpp"
#include "monitor/security/cipher_spec.hpp"

namespace tpmon::security {
namespace {

template <class Handle, auto release>
using Owned = std::unique_ptr<Handle, std::integral_constant<decltype(release), release>>;
using Context = Owned<SSL_CTX, SSL_CTX_free>;

void require(bool done, const std::string& what) {
  const char* cause = ERR_reason_error_string(ERR_peek_error());
  const std::string why = ERR_SYSTEM_ERROR(ERR_peek_error()) ? std::strerror(ERR_GET_REASON(ERR_peek_error()))
                          : cause == nullptr                 ? "OpenSSL refused"
                                                             : cause;
  ERR_clear_error();
  if (!done) throw Error(Reason::definitions, fmt::format("cannot {}: {}", what, why));
}

int handshake_index() {
  static const int index = SSL_get_ex_new_index(0, nullptr, nullptr, nullptr, nullptr);
  return index;
}

std::string label_of(const Policy& policy, const mqsc::Object* channel) {
  if (channel != nullptr && !(*channel)["CERTLABL"].empty()) return (*channel)["CERTLABL"];
  return policy.manager["CERTLABL"].empty() ? "tls" : policy.manager["CERTLABL"];
}

bool has_tls(const mqsc::Object& channel) {
  return channel.serves_clients() && !channel["SSLCIPH"].empty();
}

std::vector<CipherSpec> allowed_by(const Policy& policy, const mqsc::Object& channel) {
  std::vector<CipherSpec> specs = cipher_specs(channel["SSLCIPH"]);
  std::erase_if(specs,
                [&](const CipherSpec& spec) { return spec.suite_b_bits < suite_b_bits(policy.manager["SUITEB"]); });
  return specs;
}

unsigned long suite_b_flags(int bits) {
  return bits == 0 ? 0 : bits == 128 ? X509_V_FLAG_SUITEB_128_LOS : X509_V_FLAG_SUITEB_192_LOS;
}

PeerName name_of(const X509_NAME* name) {
  static const std::map<int, const char*> attributes{{NID_pkcs9_emailAddress, "MAIL"},
                                                     {NID_userId, "UID"},
                                                     {NID_commonName, "CN"},
                                                     {NID_title, "T"},
                                                     {NID_organizationalUnitName, "OU"},
                                                     {NID_domainComponent, "DC"},
                                                     {NID_organizationName, "O"},
                                                     {NID_streetAddress, "STREET"},
                                                     {NID_localityName, "L"},
                                                     {NID_stateOrProvinceName, "ST"},
                                                     {NID_postalCode, "PC"},
                                                     {NID_countryName, "C"},
                                                     {NID_pkcs9_unstructuredName, "UNSTRUCTUREDNAME"},
                                                     {NID_pkcs9_unstructuredAddress, "UNSTRUCTUREDADDRESS"},
                                                     {NID_dnQualifier, "DNQ"}};
  PeerName result;
  for (int i = 0; i < X509_NAME_entry_count(name); ++i) {
    const X509_NAME_ENTRY* entry = X509_NAME_get_entry(name, i);
    const auto attribute = attributes.find(OBJ_obj2nid(X509_NAME_ENTRY_get_object(entry)));
    if (attribute == attributes.end()) continue;
    unsigned char* text = nullptr;
    const int length = ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(entry));
    result.parts.emplace_back(attribute->second, std::string(text, text + std::max(0, length)));
    OPENSSL_free(text);
  }
  return result;
}

std::string server_name(SSL* connection) {
  constexpr std::size_t header_bytes = 5;
  const unsigned char* bytes = nullptr;
  std::size_t size = 0;
  const bool given = SSL_client_hello_get0_ext(connection, TLSEXT_TYPE_server_name, &bytes, &size) == 1;
  return given && size > header_bytes ? std::string(bytes + header_bytes, bytes + size) : "";
}

}  // namespace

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
    Context made(SSL_CTX_new_ex(library.get(), nullptr, TLS_server_method()));
    require(made != nullptr, "start TLS");
    SSL_CTX_set_security_level(made.get(), 2);
    // Or an encrypted key would have OpenSSL wait at the terminal.
    SSL_CTX_set_default_passwd_cb(made.get(), [](char*, int, int, void*) { return -1; });
    return made;
  }

  void load_identity(const Order& order, const std::string& label) {
    SSL_CTX* holder = (identities[label] = new_context()).get();
    const std::string stem = order.repository / label;
    require(SSL_CTX_use_certificate_chain_file(holder, (stem + ".crt").c_str()) == 1, "use " + stem + ".crt");
    require(SSL_CTX_use_PrivateKey_file(holder, (stem + ".key").c_str(), SSL_FILETYPE_PEM) == 1 &&
                SSL_CTX_check_private_key(holder) == 1,
            "use " + stem + ".key as that certificate's unencrypted key");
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
    unsigned long flags = suite_b_flags(order.suite_b_bits) | (order.strict ? X509_V_FLAG_X509_STRICT : 0);
    for (const char* name : {"ca.crt", "ca.crl"}) {
      const std::filesystem::path file = order.repository / name;
      if (std::error_code unknown; !std::filesystem::exists(file, unknown) && !unknown) continue;
      require(SSL_CTX_load_verify_file(context.get(), file.c_str()) == 1, "use " + file.string());
      if (file.extension() == ".crl") flags |= X509_V_FLAG_CRL_CHECK | X509_V_FLAG_CRL_CHECK_ALL;
    }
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
    if (has_tls(channel)) order.labels.insert(label_of(policy, &channel));
  }
  return order;
}

Keys::Keys(const Order& order) : loaded_(std::make_unique<Loaded>()) {
  if (order.fips) loaded_->use_fips();
  loaded_->context = loaded_->new_context();
  if (order.labels.empty()) return;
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
    require(SSL_CTX_set1_groups_list(context(), low ? "P-384:P-256" : "P-384") == 1 &&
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

void Handshake::attend(SSL* connection) {
  connection_ = connection;
  SSL_set_ex_data(connection, handshake_index(), this);
  SSL_CTX_set_client_hello_cb(context(), on_hello, nullptr);
}

int Handshake::on_hello(SSL* connection, int* alert, void* /*unused*/) {
  auto& self = *static_cast<Handshake*>(SSL_get_ex_data(connection, handshake_index()));
  try {
    self.offer();
    return SSL_CLIENT_HELLO_SUCCESS;
  } catch (const Error& error) {
    self.problem_ = error.what();
    *alert = SSL_AD_HANDSHAKE_FAILURE;
    return SSL_CLIENT_HELLO_ERROR;
  }
}

void Handshake::offer() {
  if (!policy_) throw Error(Reason::refused, "a connection has one handshake");
  const std::string named = channel_.empty() ? server_name(connection_) : channel_;
  std::vector<const mqsc::Object*> candidates;
  for (const auto& [name, channel] : policy_->channels) {
    if (!has_tls(channel)) continue;
    if (name == named || (channel_.empty() && name == definitions::upper_case(named))) {
      candidates = {&channel};
      break;
    }
    if (channel_.empty() && channel["CHLTYPE"] == "SVRCONN") candidates.push_back(&channel);
  }
  if (candidates.empty()) throw Error(Reason::refused, "no channel here has an SSLCIPH");

  std::set<std::string_view> allowed;
  for (const mqsc::Object* channel : candidates) {
    for (const CipherSpec& spec : allowed_by(*policy_, *channel)) allowed.insert(spec.name);
  }
  if (allowed.empty())
    throw Error(Reason::refused, "the channel's SSLCIPH is outside SUITEB (2591 MQRC_CIPHER_SPEC_NOT_SUITE_B)");
  std::string tls12;
  std::string tls13;
  for (const CipherSpec& spec : cipher_specs("ANY")) {
    if (allowed.contains(spec.name)) (spec.tls13 ? tls13 : tls12) += fmt::format("{}:", spec.openssl_name);
  }

  const auto& identities = keys_->loaded_->identities;
  auto identity = identities.find(label_of(*policy_, candidates.size() == 1 ? candidates[0] : nullptr));
  if (identity == identities.end()) identity = identities.find(label_of(*policy_, candidates[0]));
  if (identity == identities.end())
    throw Error(Reason::refused,
                keys_->problem().empty() ? "the channel's certificate could not be loaded" : keys_->problem());
  SSL_CTX* holder = identity->second.get();
  STACK_OF(X509)* chain = nullptr;
  SSL_CTX_get0_chain_certs(holder, &chain);
  require(SSL_set_min_proto_version(connection_, tls12.empty() ? TLS1_3_VERSION : TLS1_2_VERSION) == 1 &&
              SSL_set_max_proto_version(connection_, tls13.empty() ? TLS1_2_VERSION : TLS1_3_VERSION) == 1 &&
              SSL_set_ciphersuites(connection_, tls13.c_str()) == 1 &&
              (tls12.empty() || SSL_set_cipher_list(connection_, tls12.c_str()) == 1) &&
              SSL_use_cert_and_key(connection_, SSL_CTX_get0_certificate(holder), SSL_CTX_get0_privatekey(holder),
                                   chain, 1) == 1,
          "offer the channel's CipherSpec and certificate");
  const bool required =
      std::ranges::all_of(candidates, [](const auto* each) { return (*each)["SSLCAUTH"] == "REQUIRED"; });
  SSL_set_verify(connection_, SSL_VERIFY_PEER | (required ? SSL_VERIFY_FAIL_IF_NO_PEER_CERT : 0), nullptr);
}

std::string Handshake::explanation() const {
  const long verdict = SSL_get_verify_result(connection_);
  return verdict == X509_V_OK ? problem_
                              : fmt::format("the client's certificate: {}", X509_verify_cert_error_string(verdict));
}

TlsFacts Handshake::finish() {
  policy_.reset();
  TlsFacts facts{SSL_version(connection_) == TLS1_3_VERSION ? "TLSV13" : "TLSV12"};
  for (const CipherSpec& spec : cipher_specs("ANY")) {
    if (spec.openssl_name == SSL_get_cipher_name(connection_)) facts.cipher_spec = spec.name;
  }
  if (const X509* certificate = SSL_get0_peer_certificate(connection_)) {
    facts.subject = name_of(X509_get_subject_name(certificate));
    facts.issuer = name_of(X509_get_issuer_name(certificate));
    const ASN1_INTEGER* serial = X509_get0_serialNumber(certificate);
    const std::span bytes(ASN1_STRING_get0_data(serial), ASN1_STRING_length(serial));
    facts.subject->parts.emplace(facts.subject->parts.begin(), "SERIALNUMBER",
                                 fmt::format("{:02X}", fmt::join(bytes, ":")));
  }
  return facts;
}

std::optional<Refusal> check_tls(const Policy& policy, const mqsc::Object& channel,
                                 const std::optional<TlsFacts>& tls) {
  const auto refuse = [&](const std::string& why, MqReason reason = MqReason::ssl_initialization_error) {
    return Refusal{reason, fmt::format("channel {} {}", channel.name, why)};
  };
  if (!has_tls(channel))
    return tls ? std::optional(refuse("has no SSLCIPH, and the client uses TLS")) : std::nullopt;
  if (!tls) return refuse("needs TLS");
  const std::vector<CipherSpec> allowed = allowed_by(policy, channel);
  if (allowed.empty()) return refuse("has an SSLCIPH outside SUITEB", MqReason::cipher_spec_not_suite_b);
  if (std::ranges::count(allowed, tls->cipher_spec, &CipherSpec::name) == 0) {
    return refuse(fmt::format(
        "has SSLCIPH({}), and the handshake chose {}; offer only that, or give the channel's name as SNI",
        channel["SSLCIPH"], tls->cipher_spec));
  }
  if (channel["SSLCAUTH"] == "REQUIRED" && !tls->subject)
    return refuse("has SSLCAUTH(REQUIRED), and the client gave no certificate");
  return std::nullopt;
}

}  // namespace tpmon::security
