#pragma once

// Hears a group on a thread of its own, and gives each publisher's messages to its audience in order.

#include <deque>
#include <thread>
#include <unordered_map>

#include "base/bell.hpp"
#include "services/client/multicast/sequencer.hpp"
#include "services/client/multicast/session.hpp"

namespace tpmon::multicast {

class Listener {
 public:
  // `hear` may throw Error for a malformed message, which then counts as lost. `lose` is given 0 for an unknown
  // count.
  Listener(Group group, const std::function<void(std::string_view)>& hear,
           const std::function<void(std::uint64_t)>& lose);
  ~Listener();
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;

  [[nodiscard]] const Group& group() const { return group_; }

 private:
  struct Publisher {
    Sequencer sequencer;
    Clock::time_point heard;
    std::uint64_t missing = 0;
    Clock::time_point missing_since;
    bool owes_goodbye = false;  // It has sent messages, and has not said that they were its last.
  };

  void run();
  void handle(const NormEvent& event);
  void take_beats();
  void forget_nodes(Clock::time_point silent_since);
  void update(std::uint64_t id, const std::function<void(Sequencer&)>& change);
  void sweep();

  const Group group_;
  const Audience audience_;
  Session session_;
  const Descriptor beats_ = session_.open_for_beats();
  const Clock::time_point joined_ = Clock::now();
  std::unordered_map<std::uint64_t, Publisher> publishers_;
  struct Node {
    NormNodeHandle handle = nullptr;
    Clock::time_point heard;       // When it last sent anything of tpmon's.
    Clock::time_point progressed;  // When any part of an object last came.
  };
  std::unordered_map<NormNodeId, Node> nodes_;
  std::deque<std::pair<Clock::time_point, Beat>> recent_beats_;
  std::size_t bytes_held_ = 0;
  Bell stop_;
  std::thread thread_;
};

}  // namespace tpmon::multicast
