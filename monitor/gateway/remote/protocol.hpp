#pragma once

// What a sending channel and a receiving one say to each other.
//
// The sender's open frame has the two properties below. It attaches a link each way, and has one request out at a
// time. A message is a run of data sections, of which the first is a JSON object:
//
//   ask      The request has                            The answer has
//   greet    batch, pending, messages, reset, longest   agreed, taken, messages, identity, batch_size
//   batch    batch; then a section with the headers,    taken; and if that is not all, cause, and wait_ms unless
//            and two for each body and its envelope     the channel must stop
//   queues   clusters, known                            revision, shared; then, if they changed, a section of
//   queues
//
// A request that fails closes its link with the reason. Members that are not known are ignored.

#include <nlohmann/json.hpp>

#include "base/json.hpp"
#include "base/values.hpp"
#include "monitor/gateway/conditions.hpp"

namespace tpmon::gateway {

namespace protocol {

constexpr const char* queue_manager = "queue-manager";
constexpr const char* channel_type = "channel-type";
// It bounds the nesting too. What can be longer goes to the database as text.
constexpr std::size_t longest_head = 8192;

inline std::string encode(const Json& head) {
  std::string message;
  append_section(message, Section::Kind::data, false, to_text(head));
  return message;
}

struct Decoded {  // NOLINT(bugprone-exception-escape): the JSON library's destructor allocates.
  Json head;
  std::vector<std::string_view> rest;
};

// Throws Error(Reason::usage), or one of the JSON library's.
inline Decoded decode(std::string_view message) {
  Decoded decoded;
  for (const Section& section : split_message(message)) {
    if (section.kind == Section::Kind::data) decoded.rest.push_back(section.content());
  }
  if (decoded.rest.empty()) throw Error(Reason::usage, "a message has no data");
  if (decoded.rest[0].size() > longest_head) throw Error(Reason::usage, "a message's head is too long");
  decoded.head = Json::parse(decoded.rest[0]);
  decoded.rest.erase(decoded.rest.begin());
  return decoded;
}

}  // namespace protocol

// The names in definitions may also have hyphens.
inline bool is_manager_name(std::string name) {
  std::ranges::replace(name, '-', '_');
  return is_object_name(name, longest_object_name);
}

}  // namespace tpmon::gateway
