#include "monitor/security/password.hpp"

#include <fmt/format.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>

#include <array>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/values.hpp"

namespace tpmon::security {
namespace {

// `settings` is a hash without its last field.
std::string derive(const std::string& password, const std::string& settings) {
  constexpr std::uint64_t most_memory = 256 << 20;
  const auto fields = split(settings, ':');
  const auto number = [&](std::size_t place) { return parse_integer(fields[place], 1, 32); };
  std::array<unsigned char, 32> key{};
  if (fields.size() != 5 || fields[0] != "scrypt" ||
      EVP_PBE_scrypt(password.data(), password.size(), reinterpret_cast<const unsigned char*>(fields[4].data()),
                     fields[4].size(), std::uint64_t{1} << number(1), number(2), number(3), most_memory, key.data(),
                     key.size()) != 1) {
    throw Error(Reason::failed, "cannot hash the password");
  }
  return fmt::format("{}:{:02x}", settings, fmt::join(key, ""));
}

}  // namespace

std::string random_hex() {
  std::array<unsigned char, 16> bytes{};
  if (RAND_bytes(bytes.data(), bytes.size()) != 1)
    throw Error(Reason::failed, "the system has no random bytes to give");
  return fmt::format("{:02x}", fmt::join(bytes, ""));
}

std::string hash_password(const std::string& password) {
  return derive(password, "scrypt:15:8:1:" + random_hex());
}

bool verify_password(const std::string& password, const std::string& hash) {
  const std::string derived =
      hash.empty() ? hash_password(password) : derive(password, hash.substr(0, hash.rfind(':')));
  return derived.size() == hash.size() && CRYPTO_memcmp(derived.data(), hash.data(), hash.size()) == 0;
}

std::string fingerprint(const std::string& password, const std::string& hash) {
  static const std::string key = random_hex();
  const std::string text = hash + password;
  std::array<unsigned char, 32> digest{};
  if (HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
           reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data(), nullptr) == nullptr) {
    throw Error(Reason::failed, "cannot digest the password");
  }
  return {digest.begin(), digest.end()};
}

}  // namespace tpmon::security
