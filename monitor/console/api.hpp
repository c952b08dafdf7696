#pragma once

// The console's calls, POST /api/NAME with JSON each way, and who may make them.

#include "monitor/console/caller.hpp"
#include "monitor/console/database_threads.hpp"
#include "monitor/console/logins.hpp"
#include "monitor/console/repeats.hpp"
#include "monitor/net/passwords.hpp"

namespace tpmon::console {

// It belongs to the loop's thread, and lasts as long as the process.
class Api {
 public:
  Api(net::Loop& loop, const supervisor::SideSetup& setup);

  void handle(const Request& request, const Reply& reply);

 private:
  struct Account {
    std::string hash;  // Empty if there is no such user.
    std::optional<std::string> barred;
    std::string manager;
  };
  void log_in(const Request& request, const Json& arguments, const Reply& reply);
  Response admit(const std::string& user, const std::string& peer, const Account& account,
                 net::Passwords::Verdict verdict);
  // On a thread of the pool.
  [[nodiscard]] Response call(const std::string& name, const Login& login, const std::string& body) const;

  const supervisor::SideSetup& setup_;
  Calls calls_;
  Charts charts_;
  Logins logins_;
  Repeats repeats_;
  net::Passwords passwords_;
  DatabaseThreads threads_;
  DatabaseThreads door_;  // For logins, so that strangers cannot hold up those who are in.
};

}  // namespace tpmon::console
