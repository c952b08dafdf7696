#pragma once

// How a topic is multicast: its COMMINFO, and this host's part.

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

namespace tpmon::multicast {

// With its properties.
constexpr std::size_t longest_message = (8 << 20) + (64 << 10);

struct Group {
  std::string address;
  std::uint16_t port = 0;
  std::chrono::milliseconds heartbeat{};
  std::int64_t history_bytes = 0;
  bool replays = false;  // A new subscriber gets the history.
  std::string interface;
  int hops = 1;
  std::int64_t kilobits_a_second = 0;

  bool operator==(const Group&) const = default;
  [[nodiscard]] bool is_same(const Group& other) const { return address == other.address && port == other.port; }
};

struct Terms {
  Group group;
  std::string properties;  // MCPROP.
  std::optional<int> ccsid;
  std::optional<int> encoding;
  std::chrono::seconds report_interval{};
  bool queued = false;   // Some subscription needs a copy through the queue manager.
  bool bridged = false;  // A subscriber also gets publications over its channel.
};

}  // namespace tpmon::multicast
