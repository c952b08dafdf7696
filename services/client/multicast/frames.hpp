#pragma once

// What travels in NORM's objects, and beside them: a tag of four bytes, then numbers of eight, most significant
// first. NORM repairs each object by itself. These put the objects in order, and tell what can no longer be
// repaired.

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tpmon::multicast {

constexpr std::string_view beat_tag = "TPB1";

// Since its publisher began. No two clocks need agree.
using Age = std::chrono::microseconds;

// An object has one or more of these. Numbers start at 1. The low half of a publisher's id is its NORM node's.
struct Frame {
  std::uint64_t publisher = 0;
  std::uint64_t number = 0;
  Age age{};
  std::string_view message;  // In AMQP's encoding.
};

// A datagram of its own on the group, which is never repaired and so is never stale. NORM's commands would serve,
// but two that wait together corrupt its heap.
struct Beat {
  std::uint64_t publisher = 0;
  std::uint64_t oldest = 0;  // That it can still repair.
  std::uint64_t last = 0;
  Age age{};
};

std::string encode(const Frame& frame);
std::string encode(const Beat& beat);
// Nothing for bytes that are anything else. A frame is taken off their front.
std::optional<Frame> take_frame(std::string_view& bytes);
std::optional<Beat> decode_beat(std::string_view bytes);

}  // namespace tpmon::multicast
