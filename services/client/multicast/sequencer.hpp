#pragma once

// Passes one publisher's messages on in order, each once, and counts those that will never come. It has no clock.
//
// NORM fetches a new publisher's whole history, since the first packets heard may not be the first that were sent
// to this subscriber. The first beat tells which messages are from before it joined.

#include <functional>
#include <map>

#include "services/client/multicast/frames.hpp"

namespace tpmon::multicast {

struct Audience {
  std::function<void(std::string_view)> hear;
  std::function<void(std::uint64_t)> lose;
  bool wants_history = false;
};

class Sequencer {
 public:
  explicit Sequencer(const Audience& audience) : audience_(audience) {}

  void take(const Frame& frame);
  // `listening` is the time since the subscriber joined. Only the first beat of an older publisher gives up on any.
  void take(const Beat& beat, Age listening);
  // These stop waiting: for those that the publisher no longer has, and for all that are missing.
  void give_up_before(std::uint64_t oldest);
  void give_up();

  // The number that it waits for, or 0 if none is known to be missing.
  [[nodiscard]] std::uint64_t missing() const { return next_ <= last_ ? next_ : 0; }
  [[nodiscard]] std::size_t bytes_held() const { return bytes_held_; }

 private:
  struct Held {
    Age age;
    std::string message;
  };

  void pass(Age age, std::string_view message);
  void advance();

  const Audience& audience_;
  std::optional<Age> joined_;
  std::uint64_t next_ = 1;
  std::uint64_t oldest_ = 1;
  std::uint64_t last_ = 0;
  std::uint64_t owed_from_ = 0;  // Those from here on are known to be from after it joined.
  std::map<std::uint64_t, Held> held_;
  std::size_t bytes_held_ = 0;
};

}  // namespace tpmon::multicast
