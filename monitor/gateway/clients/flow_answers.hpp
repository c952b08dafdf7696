#pragma once

// The flow frames that a sender owes and Proton never sends: the answer to `echo`, and that to a drain which finds
// no credit left to use up (AMQP 1.0, 2.6.7 and 2.7.4). Proton shows nothing of what such a frame must say, so this
// follows the frames in both directions.

#include <map>
#include <memory>

#include "base/amqp/encoding.hpp"

namespace tpmon::gateway {

class FlowAnswers {
 public:
  // Both take whole frames.
  void note_input(std::string_view bytes);
  // Adds what is owed after them.
  void complete_output(std::string& bytes);

 private:
  struct Sender {
    std::string name;
    std::uint32_t delivered = 0;
    std::uint32_t limit = 0;             // The count at which its credit ends.
    std::uint32_t next_incoming_id = 0;  // Of its session, as of the last flow.
    bool drains = false;
    bool owes_drain = false;
    bool owes_echo = false;
  };
  using Senders = std::map<std::uint64_t, std::shared_ptr<Sender>>;  // By handle.
  struct Session {
    unsigned their_channel = 0;
    std::uint32_t next_outgoing_id = 0;
    std::uint32_t incoming_window = 0;
    std::uint32_t outgoing_window = 0;
    Senders senders;
  };

  void note_their_flow(const amqp::Frame& frame);
  void note_output(const amqp::Frame& frame);

  std::map<unsigned, Senders> theirs_;  // By their channels and handles,
  std::map<unsigned, Session> ours_;    // and by ours.
  bool any_owed_ = false;
};

}  // namespace tpmon::gateway
