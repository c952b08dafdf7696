#pragma once

// What a listener offers in a TLS handshake, and whether the result suits the channel that the client then names.
//
// A listener's client names its channel only after the handshake. If its SNI is a channel's name, it is offered
// what that channel allows, and otherwise what any channel allows.

#include <filesystem>
#include <memory>
#include <set>

#include "monitor/security/admission.hpp"

struct ssl_st;
struct ssl_ctx_st;

namespace tpmon::security {

// The files of the key repository, as they were when it was loaded.
class Keys {
 public:
  // Everything that decides what is loaded. Keys are loaded again when it changes.
  struct Order {
    std::filesystem::path repository;
    std::set<std::string> labels;  // None if no channel has TLS.
    bool fips = false;
    bool strict = false;
    int suite_b_bits = 0;
    int generation = 0;

    static Order of(const Policy& policy, const std::filesystem::path& base);
    bool operator==(const Order&) const = default;
    [[nodiscard]] bool as_strict_as(const Order& other) const {
      return repository == other.repository && fips == other.fips && strict == other.strict &&
             suite_b_bits == other.suite_b_bits;
    }
  };

  // Throws Error(Reason::refused) if SSLFIPS cannot be honoured, and another if the trusted issuers are unsound.
  explicit Keys(const Order& order);
  Keys(const Keys&) = delete;
  Keys& operator=(const Keys&) = delete;
  ~Keys();

  [[nodiscard]] ssl_ctx_st* context() const;
  // Why a label could not be loaded, if any could not. The others can be used.
  [[nodiscard]] const std::string& problem() const;

 private:
  friend class Handshake;
  struct Loaded;
  std::unique_ptr<Loaded> loaded_;
};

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

// Why the connection's TLS, or lack of it, does not suit the channel.
std::optional<Refusal> check_tls(const Policy& policy, const mqsc::Object& channel,
                                 const std::optional<TlsFacts>& tls);

}  // namespace tpmon::security
