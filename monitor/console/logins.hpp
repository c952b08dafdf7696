#pragma once

// Who has logged in. It belongs to the loop's thread, and ends with the process.

#include <list>
#include <optional>

#include "monitor/net/network.hpp"

namespace tpmon::console {

struct Login {
  std::string user;
  std::string hash;  // Of the password that was given, so that a change of it ends the login.
};

class Logins {
 public:
  explicit Logins(std::chrono::milliseconds lifetime);

  // Returns its token.
  std::string open(const Login& login);
  [[nodiscard]] std::optional<Login> find(const std::string& token) const;
  // For a token that find() does not know, in words for its user.
  [[nodiscard]] std::string why_ended(const std::string& token) const;
  void close(const std::string& token);

 private:
  struct Entry {
    std::string digest;  // Of the token, so that the time of a comparison tells nothing of it.
    Login login;
    Clock::time_point ends;
  };

  const std::chrono::milliseconds lifetime_;
  const std::string prefix_;  // Each token starts with it, which tells one that an earlier process gave out.
  std::list<Entry> entries_;  // Oldest first. One that has run out stays until its user's later ones crowd it out.
};

}  // namespace tpmon::console
