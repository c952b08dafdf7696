#pragma once

#include <memory>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

namespace tpmon {

// SHA-256.
class Digest {
 public:
  Digest();
  Digest& add(std::string_view bytes);
  // Ends the digest.
  std::string hex();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

}  // namespace tpmon
