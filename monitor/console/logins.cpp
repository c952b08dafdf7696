#include "monitor/console/logins.hpp"

#include <algorithm>

#include "base/digest.hpp"
#include "base/values.hpp"
#include "monitor/security/password.hpp"

namespace tpmon::console {
namespace {

std::string digest_of(const std::string& token) {
  return Digest().add(token).hex();
}

}  // namespace

Logins::Logins(std::chrono::milliseconds lifetime)
    : lifetime_(lifetime), prefix_(security::random_hex().substr(0, 8) + "-") {}

std::string Logins::open(const Login& login) {
  constexpr int most_for_a_user = 32;
  const auto theirs = [&](const Entry& each) { return each.login.user == login.user; };
  if (std::ranges::count_if(entries_, theirs) >= most_for_a_user)
    entries_.erase(std::ranges::find_if(entries_, theirs));
  std::string token = prefix_ + security::random_hex();
  entries_.push_back({digest_of(token), login, Clock::now() + lifetime_});
  return token;
}

std::optional<Login> Logins::find(const std::string& token) const {
  const auto found = std::ranges::find(entries_, digest_of(token), &Entry::digest);
  if (found == entries_.end() || found->ends < Clock::now()) return std::nullopt;
  return found->login;
}

std::string Logins::why_ended(const std::string& token) const {
  if (token.find('-') == std::string::npos) return "log in first";
  if (!token.starts_with(prefix_)) return "the monitor has been restarted since you logged in";
  if (std::ranges::count(entries_, digest_of(token), &Entry::digest) > 0)
    return "your login has run out, after " + format_duration(lifetime_);
  return "your login has been ended, by a logout, a change to your user or too many later logins";
}

void Logins::close(const std::string& token) {
  std::erase_if(entries_, [digest = digest_of(token)](const Entry& each) { return each.digest == digest; });
}

}  // namespace tpmon::console
