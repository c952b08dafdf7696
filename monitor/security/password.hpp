#pragma once

// Salted scrypt hashes, as "scrypt:log2 N:r:p:salt:hash". Each call takes about 32 MiB and a tenth of a second.

#include <string>

namespace tpmon::security {

constexpr std::size_t longest_password_bytes = 1024;

// 128 bits that nobody can guess.
std::string random_hex();

std::string hash_password(const std::string& password);
// With an empty hash it fails, in the same time, so that the time tells nobody which users exist.
bool verify_password(const std::string& password, const std::string& hash);

// A quick digest under a key that dies with the process: enough to know again a password that was verified.
std::string fingerprint(const std::string& password, const std::string& hash);

}  // namespace tpmon::security
