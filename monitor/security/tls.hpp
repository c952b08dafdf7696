#pragma once

// What a listener offers in a TLS handshake, and whether the result suits the channel that the client then names.
//
// A listener's client names its channel only after the handshake. If its SNI is a channel's name, it is offered
// what that channel allows, and otherwise what any channel allows.

#include "monitor/security/keys.hpp"

struct ssl_st;

namespace tpmon::security {

struct TlsFacts {
  std::string protocol;     // TLSV12 or TLSV13.
  std::string cipher_spec;  // By MQ's name.
  std::optional<PeerName> subject;
  std::optional<PeerName> issuer;
};

// One connection's handshake. It must outlive it.
class Handshake {
 public:
  // `channel` is empty for a listener's connection.
  Handshake(std::shared_ptr<const Policy> policy, std::shared_ptr<const Keys> keys, std::string channel)
      : policy_(std::move(policy)), keys_(std::move(keys)), channel_(std::move(channel)) {}

  [[nodiscard]] ssl_ctx_st* context() const { return keys_->context(); }
  void attend(ssl_st* connection);
  // After a success. It lets go of the policy, which may be large.
  TlsFacts finish();
  // After a failure: what OpenSSL's own error leaves out.
  [[nodiscard]] std::string explanation() const;

 private:
  static int on_hello(ssl_st* connection, int* alert, void* unused);
  void offer();

  std::shared_ptr<const Policy> policy_;
  std::shared_ptr<const Keys> keys_;
  std::string channel_;
  ssl_st* connection_ = nullptr;
  std::string problem_;
};

// After a handshake.
TlsFacts facts_of(ssl_st* connection);

// The dialling end, which the caller frees. It takes only a certificate of an issuer in the key repository.
// That must name the host, unless the channel has an SSLPEER, which the caller checks.
ssl_st* new_sender_tls(const Policy& policy, const Keys& keys, const mqsc::Object& channel,
                       const std::string& host);

// Why the connection's TLS, or lack of it, does not suit the channel.
std::optional<Refusal> check_tls(const Policy& policy, const mqsc::Object& channel,
                                 const std::optional<TlsFacts>& tls);

}  // namespace tpmon::security
