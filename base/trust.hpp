#pragma once

// What a key repository says about whom to trust. Listeners, sender channels and the client all read it here.

#include <filesystem>

struct ossl_lib_ctx_st;
struct ssl_ctx_st;

namespace tpmon {

// Trusts the certificates of ca.crt, and heeds the revocation lists of both ca.crt and ca.crl. Returns whether
// there is a ca.crt. `library` is the context's own, or null for the default. Throws Error(Reason::definitions).
bool load_trust(ssl_ctx_st* context, const std::filesystem::path& repository, ossl_lib_ctx_st* library = nullptr);

}  // namespace tpmon
