#pragma once

#include <openssl/err.h>

#include <cstring>
#include <string>

namespace tpmon {

// The first cause that OpenSSL has noted on this thread.
inline std::string openssl_cause() {
  const auto error = ERR_peek_error();
  const char* cause =
      ERR_SYSTEM_ERROR(error) ? std::strerror(ERR_GET_REASON(error)) : ERR_reason_error_string(error);
  return cause == nullptr ? "OpenSSL refused" : cause;
}

}  // namespace tpmon
