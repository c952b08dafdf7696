#pragma once

#include <filesystem>
#include <memory>
#include <set>

#include "monitor/security/admission.hpp"

struct ssl_ctx_st;

namespace tpmon::security {

// The files of the key repository, as they were when it was loaded.
class Keys {
 public:
  // Everything that decides what is loaded. Keys are loaded again when it changes.
  struct Order {
    std::filesystem::path repository;
    std::set<std::string> labels;
    bool fips = false;
    bool strict = false;
    int suite_b_bits = 0;
    int generation = 0;
    bool any_tls = false;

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
  // What holds a label's certificates and key; null if they are not loaded.
  [[nodiscard]] ssl_ctx_st* identity(const std::string& label) const;
  // Why a label could not be loaded, if any could not. The others can be used.
  [[nodiscard]] const std::string& problem() const;

 private:
  struct Loaded;
  std::unique_ptr<Loaded> loaded_;
};

bool has_tls(const mqsc::Object& channel);
// The channel's CERTLABL, or with no channel or no label, the queue manager's.
std::string label_of(const Policy& policy, const mqsc::Object* channel);

// From PEM files: a certificate with its chain, and its key.
void load_identity(ssl_ctx_st* context, const std::string& certificate, const std::string& key);

// Throws "cannot WHAT", with OpenSSL's reason, unless it was done.
void check_openssl(bool done, const std::string& what);

}  // namespace tpmon::security
