#include "monitor/console/logins.hpp"

#include <algorithm>

#include "base/digest.hpp"
#include "monitor/security/password.hpp"

namespace tpmon::console {
namespace {

std::string digest_of(const std::string& token) {
  return Digest().add(token).hex();
}

}  // namespace

std::string Logins::open(const Login& login) {
  constexpr std::chrono::hours lifetime{12};
  constexpr int most_for_a_user = 32;
  const auto now = Clock::now();
  std::erase_if(entries_, [&](const Entry& each) { return each.ends < now; });
  const auto theirs = [&](const Entry& each) { return each.login.user == login.user; };
  if (std::ranges::count_if(entries_, theirs) >= most_for_a_user)
    entries_.erase(std::ranges::find_if(entries_, theirs));
  std::string token = security::random_hex();
  entries_.push_back({digest_of(token), login, now + lifetime});
  return token;
}

std::optional<Login> Logins::find(const std::string& token) const {
  const auto found = std::ranges::find(entries_, digest_of(token), &Entry::digest);
  if (found == entries_.end() || found->ends < Clock::now()) return std::nullopt;
  return found->login;
}

void Logins::close(const std::string& token) {
  std::erase_if(entries_, [digest = digest_of(token)](const Entry& each) { return each.digest == digest; });
}

}  // namespace tpmon::console
