#pragma once

// Sends messages to a group, keeps the latest for repairs, and beats.

#include <condition_variable>
#include <deque>
#include <span>
#include <thread>

#include "services/client/multicast/frames.hpp"
#include "services/client/multicast/session.hpp"

namespace tpmon::multicast {

class Transmitter {
 public:
  explicit Transmitter(Group group);
  // Tells the subscribers that nothing more can be repaired.
  ~Transmitter();
  Transmitter(const Transmitter&) = delete;
  Transmitter& operator=(const Transmitter&) = delete;

  [[nodiscard]] const Group& group() const { return group_; }
  // Waits while the history is full of messages that may still be asked for.
  void send(std::span<const std::string> messages);
  // Returns once all has been sent, and no subscriber has asked for more for a while or 5 s have passed.
  void flush();

 private:
  using Lock = std::unique_lock<std::mutex>;
  struct Kept {
    std::uint64_t number = 0;  // Of its first message; 0 for the mark.
    std::string bytes;
    NormObjectHandle object = nullptr;
  };

  [[nodiscard]] Age age() const { return std::chrono::duration_cast<Age>(Clock::now() - began_); }
  bool enqueue(Kept& kept);
  void take_events();
  void await_event(Lock& lock);
  void mark();
  void beat();
  void keep_beating();

  const Group group_;
  const Clock::time_point began_ = Clock::now();
  std::mutex mutex_;
  std::condition_variable woken_;
  std::deque<Kept> history_;  // NORM points into it.
  NormObjectHandle mark_ = nullptr;
  NormObjectHandle last_unsent_ = nullptr;
  std::uint64_t last_ = 0;
  std::uint64_t last_flushed_ = 0;
  Clock::time_point progressed_;
  Clock::time_point failed_;
  bool busy_ = false;     // It has sent since the last beat.
  bool quiet_ = true;     // NORM has nothing to send, and has finished asking who lacks something.
  bool waiting_ = false;  // A message has found no room.
  bool flushing_ = false;
  bool closing_ = false;
  Session session_;
  std::thread beater_;
};

}  // namespace tpmon::multicast
