#pragma once

// Slows the guessing of passwords. Nobody is ever locked out, since that would let a guesser shut out the real
// user.
//
// Failures count against a user at an address, against the address, and against the user. The last two allow more,
// and do not hold up a user at an address from which it has logged in before.

#include <chrono>
#include <map>
#include <set>
#include <string>

namespace tpmon::security {

class Throttle {
 public:
  using Time = std::chrono::steady_clock::time_point;

  // The earliest time at which this user's next password from this address may be looked at.
  [[nodiscard]] Time turn(const std::string& user, const std::string& address) const;
  void failed(const std::string& user, const std::string& address, Time now);
  void succeeded(const std::string& user, const std::string& address);

 private:
  using Key = std::pair<std::string, std::string>;  // A user and an address, either of which may be left empty.
  struct Record {
    int failures = 0;
    Time last;
    Time not_before;
  };

  std::map<Key, Record> records_;
  std::set<Key> known_;
  Time swept_;
};

}  // namespace tpmon::security
