#pragma once

// One NORM session on a group, with NORM's thread. Failures throw Refused.

#include <netinet/in.h>
#include <normApi.h>

#include <functional>
#include <memory>

#include "base/clock.hpp"
#include "base/descriptor.hpp"
#include "services/client/multicast/terms.hpp"

namespace tpmon::multicast {

// Every publisher uses these, with no parity: on a local network, sending a packet again costs less.
constexpr std::uint16_t segment_bytes = 1400;
constexpr std::uint16_t block_segments = 64;
constexpr std::uint16_t most_objects = 8192;
// A publisher is known by its node id alone. NORM would start over on a change of this.
constexpr NormSessionId instance_id = 0x7470;

class Session {
 public:
  // `start` makes it a sender or a receiver.
  Session(const Group& group, const std::function<bool(NormInstanceHandle, NormSessionHandle)>& start);

  // The low half is its node id, which may be neither 0 nor all ones.
  const std::uint64_t id;

  [[nodiscard]] NormSessionHandle handle() const { return session_; }
  // It can be read while there are events.
  [[nodiscard]] int descriptor() const { return NormGetDescriptor(instance_.get()); }
  std::optional<NormEvent> next_event();
  // NORM's thread waits for as long as this is kept.
  [[nodiscard]] std::shared_ptr<const void> suspend() const;

  // Beside NORM's packets. One that cannot be sent now is dropped.
  void send_datagram(std::string_view bytes) const;
  // A socket on the same group and interface that hears only beats.
  [[nodiscard]] Descriptor open_for_beats() const;

 private:
  std::unique_ptr<const void, decltype(&NormDestroyInstance)> instance_;
  NormSessionHandle session_ = NORM_SESSION_INVALID;
  sockaddr_in group_{};
  int socket_ = -1;  // NORM's.
};

}  // namespace tpmon::multicast
