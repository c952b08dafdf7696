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
  // Returns its token.
  std::string open(const Login& login);
  [[nodiscard]] std::optional<Login> find(const std::string& token) const;
  void close(const std::string& token);

 private:
  struct Entry {
    std::string digest;  // Of the token, so that the time of a comparison tells nothing of it.
    Login login;
    Clock::time_point ends;
  };
  std::list<Entry> entries_;  // Oldest first.
};

}  // namespace tpmon::console
