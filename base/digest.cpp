#include "base/digest.hpp"

#include <fmt/format.h>
#include <openssl/evp.h>

#include <array>

#include "base/error.hpp"

namespace tpmon {

Digest::Digest() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  if (!context_ || EVP_DigestInit(context_.get(), EVP_sha256()) == 0) {
    throw Error(Reason::failed, "OpenSSL offers no SHA-256");
  }
}

Digest& Digest::add(std::string_view bytes) {
  EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size());
  return *this;
}

std::string Digest::hex() {
  std::array<unsigned char, 32> value{};
  EVP_DigestFinal(context_.get(), value.data(), nullptr);
  return fmt::format("{:02x}", fmt::join(value, ""));
}

}  // namespace tpmon
