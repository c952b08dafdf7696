#pragma once

// What one client has waiting for the database, in order, and how much of it may go into one commit.

#include <deque>
#include <variant>

#include "monitor/gateway/store/work.hpp"

namespace tpmon::gateway {

// Its statements commit by themselves. If one of them meets a lock, all of `work` runs again.
struct Call {
  std::function<void(dbq::Connection&)> work;
  std::function<void(const std::optional<Error>&)> done;
  bool is_large = false;
  bool tidies = false;  // It also runs again if the connection is lost.
};

// It is called once the jobs before it are done.
struct Marker {
  std::function<void()> reached;
  bool gives_up = false;  // It is dropped if the client has to wait for a lock.
};

// What a job needs. Each kind has threads of its own, so that none waits for a slower kind.
enum class Pace {
  marker,
  shared,  // Small puts and settlements, which share a commit with other clients'.
  small,   // Calls, and publications to a few subscribers.
  large,
  waiting,  // It has met a lock.
};

struct Room {
  std::size_t rows = 0;
  std::size_t bytes = 0;
};

class Backlog {
 public:
  using Job = std::variant<Work, Call, Marker>;

  // Of the first job.
  [[nodiscard]] Pace pace() const;
  // Moves works from its front: the first, and then those that suit its pace while there is room. Returns the room
  // used.
  Room take_works(std::vector<Work>& works, Room room);

  std::deque<Job> jobs;
  // How many subscriptions its last publications had. Until that is known, it is taken to be many.
  std::size_t fan_out = 500;
  int lock_waits = 0;       // Of its first job.
  bool is_engaged = false;  // It waits for a thread, or has one.
  bool receives = false;    // It has had a queue's messages.
  // Set once the outcome of some work is unknown. No later put may follow that.
  std::optional<Refusal> broken;
  std::function<void(const Refusal&)> on_broken;

 private:
  [[nodiscard]] std::size_t rows_of(const Work& work) const;
  [[nodiscard]] Pace pace_of(const Work& work) const;
};

}  // namespace tpmon::gateway
