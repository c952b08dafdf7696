#pragma once

// Between AMQP messages and stored ones.
//
// The stored body is what a service would expect: the bytes of data sections, of a string or of a binary, and JSON
// for any other value. The envelope is the message as it was sent, with such a plain body emptied. If that had
// several sections, their lengths stand in place of its delivery annotations. It is a stored format.

#include "dbq/mq/channel_calls.hpp"
#include "monitor/trace/activity.hpp"

namespace tpmon::gateway {

// Its address is the message's own `to`. Throws Error(Reason::usage) for a malformed message.
dbq::Sent decode_message(std::string_view bytes);

// The sections that were sent are copied, and only the fields that docs/channels.md names are changed.
std::string encode_message(const dbq::Message& message);

// The name for which an address with queue:// stands. Any other is its own.
std::string stored_address(const std::string& address);
// An encoded map of annotations as JSON, with its keys and their encoded values in hex. Empty for none.
std::string stored_annotations(std::string_view map);

// Adds the message's contents to its numbers.
inline trace::TracedMessage traced(const dbq::Sent& sent, trace::TracedMessage numbers) {
  numbers.body = sent.body;
  numbers.key = sent.key;
  numbers.dedup = sent.dedup;
  numbers.correlation_id = sent.correlation_id;
  numbers.reply_to = sent.reply_to;
  return numbers;
}

}  // namespace tpmon::gateway
