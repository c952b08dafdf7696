#pragma once

// The thread that checks passwords, one at a time, so that guesses made side by side are slowed like any others.

#include <condition_variable>
#include <list>
#include <mutex>

#include "monitor/net/network.hpp"
#include "monitor/security/throttle.hpp"

namespace tpmon::net {

class Passwords {
 public:
  static constexpr std::size_t most_waiting = 2'000;

  enum class Verdict { right, wrong, throttled };

  struct Attempt {
    std::string user;
    std::string password;
    std::string hash;  // Empty if there is no such user.
    std::string address;
    Clock::time_point deadline;
    std::function<void(Verdict)> done;  // Called on the loop's thread.
  };

  explicit Passwords(Loop& loop) : loop_(loop) {}

  [[noreturn]] void run();
  void check(Attempt attempt);

 private:
  Attempt next();
  Verdict judge(const Attempt& attempt);

  Loop& loop_;
  std::mutex mutex_;
  std::condition_variable arrived_;
  std::list<Attempt> waiting_;
  security::Throttle throttle_;
  // By user. A thousand clients that reconnect at once would otherwise wait for a thousand hashes.
  std::map<std::string, std::string> verified_;
};

}  // namespace tpmon::net
