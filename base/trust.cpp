#include "base/trust.hpp"

#include <fmt/core.h>
#include <openssl/ssl.h>

#include <memory>
#include <vector>

#include "base/error.hpp"
#include "base/openssl_error.hpp"

namespace tpmon {
namespace {

class PemFile {
 public:
  PemFile(std::filesystem::path path, OSSL_LIB_CTX* library) : path_(std::move(path)) {
    // A link that leads nowhere, or a directory that cannot be searched, may hide a revocation.
    std::error_code cause;
    if (std::filesystem::symlink_status(path_, cause).type() == std::filesystem::file_type::not_found) return;
    ERR_clear_error();
    const std::unique_ptr<BIO, decltype(&BIO_free)> file(BIO_new_file(path_.c_str(), "r"), BIO_free);
    check(file != nullptr);
    const auto no_password = [](char*, int, int, void*) { return -1; };
    entries_.reset(PEM_X509_INFO_read_bio_ex(file.get(), nullptr, no_password, nullptr, library, nullptr));
    check(entries_ != nullptr);
    for (int i = 0; i < sk_X509_INFO_num(entries_.get()); ++i) {
      const X509_INFO* entry = sk_X509_INFO_value(entries_.get(), i);
      if (entry->x509 != nullptr) certificates_.push_back(entry->x509);
      if (entry->crl != nullptr) lists_.push_back(entry->crl);
    }
  }

  [[nodiscard]] bool exists() const { return entries_ != nullptr; }
  [[nodiscard]] bool has_lists() const { return !lists_.empty(); }

  void trust_certificates(X509_STORE* store) const {
    if (certificates_.empty()) refuse("it holds no certificate in PEM form");
    for (X509* certificate : certificates_) check(X509_STORE_add_cert(store, certificate) == 1);
  }

  void heed_lists(X509_STORE* store) const {
    if (lists_.empty()) refuse("it holds no revocation list in PEM form");
    for (X509_CRL* list : lists_) check(X509_STORE_add_crl(store, list) == 1);
    X509_STORE_set_flags(store, X509_V_FLAG_CRL_CHECK | X509_V_FLAG_CRL_CHECK_ALL);
  }

 private:
  struct Release {
    void operator()(STACK_OF(X509_INFO) * entries) const { sk_X509_INFO_pop_free(entries, X509_INFO_free); }
  };

  void check(bool done) const {
    if (!done) refuse(openssl_cause());
  }

  [[noreturn]] void refuse(const std::string& why) const {
    ERR_clear_error();
    throw Error(Reason::definitions, fmt::format("cannot use {}: {}", path_.string(), why));
  }

  std::filesystem::path path_;
  std::unique_ptr<STACK_OF(X509_INFO), Release> entries_;  // It owns what the two below point at.
  std::vector<X509*> certificates_;
  std::vector<X509_CRL*> lists_;
};

}  // namespace

bool load_trust(SSL_CTX* context, const std::filesystem::path& repository, OSSL_LIB_CTX* library) {
  X509_STORE* store = SSL_CTX_get_cert_store(context);
  const PemFile issuers(repository / "ca.crt", library);
  const PemFile revocations(repository / "ca.crl", library);
  if (issuers.exists()) issuers.trust_certificates(store);
  if (issuers.has_lists()) issuers.heed_lists(store);
  if (revocations.exists()) revocations.heed_lists(store);
  return issuers.exists();
}

}  // namespace tpmon
