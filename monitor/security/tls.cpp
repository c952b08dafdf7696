#include "monitor/security/tls.hpp"

#include <fmt/format.h>
#include <openssl/ssl.h>

#include <algorithm>
#include <span>

#include "base/text.hpp"
#include "monitor/security/cipher_spec.hpp"

namespace tpmon::security {
namespace {

int handshake_index() {
  static const int index = SSL_get_ex_new_index(0, nullptr, nullptr, nullptr, nullptr);
  return index;
}

std::vector<CipherSpec> allowed_by(const Policy& policy, const mqsc::Object& channel) {
  std::vector<CipherSpec> specs = cipher_specs(channel["SSLCIPH"]);
  std::erase_if(specs,
                [&](const CipherSpec& spec) { return spec.suite_b_bits < suite_b_bits(policy.manager["SUITEB"]); });
  return specs;
}

PeerName name_of(const X509_NAME* name) {
  static const std::map<int, const char*> names_by_nid{{NID_pkcs9_emailAddress, "MAIL"},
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
    const auto attribute = names_by_nid.find(OBJ_obj2nid(X509_NAME_ENTRY_get_object(entry)));
    if (attribute == names_by_nid.end()) continue;
    unsigned char* text = nullptr;
    const int length = ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(entry));
    result.parts.emplace_back(attribute->second, std::string(text, text + std::max(0, length)));
    OPENSSL_free(text);
  }
  return result;
}

// Allows what any of the channels allows, and shows the holder's certificate if there is one.
void equip(SSL* connection, const Policy& policy, const std::vector<const mqsc::Object*>& channels,
           SSL_CTX* holder) {
  std::set<std::string_view> allowed;
  for (const mqsc::Object* channel : channels) {
    for (const CipherSpec& spec : allowed_by(policy, *channel)) allowed.insert(spec.name);
  }
  if (allowed.empty())
    throw Error(Reason::refused, "the channel's SSLCIPH is outside SUITEB (2591 MQRC_CIPHER_SPEC_NOT_SUITE_B)");
  std::string tls12;
  std::string tls13;
  for (const CipherSpec& spec : cipher_specs("ANY")) {
    if (allowed.contains(spec.name)) (spec.tls13 ? tls13 : tls12) += fmt::format("{}:", spec.openssl_name);
  }
  STACK_OF(X509)* chain = nullptr;
  if (holder != nullptr) SSL_CTX_get0_chain_certs(holder, &chain);
  check_openssl(SSL_set_min_proto_version(connection, tls12.empty() ? TLS1_3_VERSION : TLS1_2_VERSION) == 1 &&
                    SSL_set_max_proto_version(connection, tls13.empty() ? TLS1_2_VERSION : TLS1_3_VERSION) == 1 &&
                    SSL_set_ciphersuites(connection, tls13.c_str()) == 1 &&
                    (tls12.empty() || SSL_set_cipher_list(connection, tls12.c_str()) == 1) &&
                    (holder == nullptr || SSL_use_cert_and_key(connection, SSL_CTX_get0_certificate(holder),
                                                               SSL_CTX_get0_privatekey(holder), chain, 1) == 1),
                "offer the channel's CipherSpec and certificate");
}

std::string server_name(SSL* connection) {
  constexpr std::size_t header_bytes = 5;
  const unsigned char* bytes = nullptr;
  std::size_t size = 0;
  const bool given = SSL_client_hello_get0_ext(connection, TLSEXT_TYPE_server_name, &bytes, &size) == 1;
  return given && size > header_bytes ? std::string(bytes + header_bytes, bytes + size) : "";
}

}  // namespace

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
    if (!has_tls(channel) || channel.sends()) continue;
    if (name == named || (channel_.empty() && name == upper_case(named))) {
      candidates = {&channel};
      break;
    }
    if (channel_.empty() && channel["CHLTYPE"] != "AMQP") candidates.push_back(&channel);
  }
  if (candidates.empty()) throw Error(Reason::refused, "no channel here has an SSLCIPH");

  SSL_CTX* holder = keys_->identity(label_of(*policy_, candidates.size() == 1 ? candidates[0] : nullptr));
  if (holder == nullptr) holder = keys_->identity(label_of(*policy_, candidates[0]));
  if (holder == nullptr)
    throw Error(Reason::refused,
                keys_->problem().empty() ? "the channel's certificate could not be loaded" : keys_->problem());
  equip(connection_, *policy_, candidates, holder);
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
  return facts_of(connection_);
}

TlsFacts facts_of(SSL* connection) {
  TlsFacts facts{SSL_version(connection) == TLS1_3_VERSION ? "TLSV13" : "TLSV12"};
  for (const CipherSpec& spec : cipher_specs("ANY")) {
    if (spec.openssl_name == SSL_get_cipher_name(connection)) facts.cipher_spec = spec.name;
  }
  if (const X509* certificate = SSL_get0_peer_certificate(connection)) {
    facts.subject = name_of(X509_get_subject_name(certificate));
    facts.issuer = name_of(X509_get_issuer_name(certificate));
    const ASN1_INTEGER* serial = X509_get0_serialNumber(certificate);
    const std::span bytes(ASN1_STRING_get0_data(serial), ASN1_STRING_length(serial));
    facts.subject->parts.emplace(facts.subject->parts.begin(), "SERIALNUMBER",
                                 fmt::format("{:02X}", fmt::join(bytes, ":")));
  }
  return facts;
}

SSL* new_sender_tls(const Policy& policy, const Keys& keys, const mqsc::Object& channel, const std::string& host) {
  SSL_CTX* holder = keys.identity(label_of(policy, &channel));
  if (holder == nullptr && !keys.problem().empty()) throw Error(Reason::refused, keys.problem());
  std::unique_ptr<SSL, decltype(&SSL_free)> connection(SSL_new(keys.context()), SSL_free);
  check_openssl(connection != nullptr, "start TLS");
  equip(connection.get(), policy, {&channel}, holder);
  SSL_set_verify(connection.get(), SSL_VERIFY_PEER, nullptr);
  // Or anyone with a certificate of the same issuer, such as a client, could stand in for the partner.
  if (channel["SSLPEER"].empty())
    check_openssl(SSL_set1_host(connection.get(), host.c_str()) == 1, "ask for a certificate for " + host);
  SSL_ctrl(connection.get(), SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name,
           std::string(channel.name).data());
  return connection.release();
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
