#include "monitor/net/passwords.hpp"

#include "monitor/security/password.hpp"

namespace tpmon::net {

void Passwords::check(Attempt attempt) {
  const std::lock_guard lock(mutex_);
  // Their clients may have gone, so the limit on connections does not bound them. The oldest gives way.
  if (waiting_.size() >= most_waiting) {
    loop_.post([done = std::move(waiting_.front().done)] { done(Verdict::throttled); });
    waiting_.pop_front();
  }
  waiting_.push_back(std::move(attempt));
  arrived_.notify_one();
}

// The first whose turn has come, or that has no hope of one. The addresses that have failed least go first.
Passwords::Attempt Passwords::next() {
  std::unique_lock lock(mutex_);
  while (true) {
    const Clock::time_point now = Clock::now();
    Clock::time_point soonest = now + std::chrono::hours(1);
    auto chosen = waiting_.end();
    for (auto each = waiting_.begin(); each != waiting_.end(); ++each) {
      const Clock::time_point turn = throttle_.turn(each->user, each->address);
      const Clock::time_point rank = std::max(turn, now) > each->deadline ? Clock::time_point{} : turn;
      if (rank < soonest) std::tie(soonest, chosen) = std::pair(rank, each);
      if (soonest == Clock::time_point{}) break;
    }
    if (soonest <= now) {
      Attempt attempt = std::move(*chosen);
      waiting_.erase(chosen);
      return attempt;
    }
    arrived_.wait_until(lock, soonest);
  }
}

Passwords::Verdict Passwords::judge(const Attempt& attempt) {
  if (std::max(throttle_.turn(attempt.user, attempt.address), Clock::now()) > attempt.deadline)
    return Verdict::throttled;
  const std::string print = security::fingerprint(attempt.password, attempt.hash);
  const auto known = verified_.find(attempt.user);
  if ((known == verified_.end() || known->second != print) &&
      !security::verify_password(attempt.password, attempt.hash)) {
    throttle_.failed(attempt.user, attempt.address, Clock::now());
    return Verdict::wrong;
  }
  verified_[attempt.user] = print;
  throttle_.succeeded(attempt.user, attempt.address);
  return Verdict::right;
}

void Passwords::run() {
  while (true) {
    Attempt attempt = next();
    const Verdict verdict = judge(attempt);
    loop_.post([done = std::move(attempt.done), verdict] { done(verdict); });
  }
}

}  // namespace tpmon::net
