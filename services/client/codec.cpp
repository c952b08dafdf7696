#include "services/client/codec.hpp"

#include <algorithm>

#include "base/amqp/addresses.hpp"
#include "base/amqp/sections.hpp"

namespace tpmon::client {
namespace {

using namespace amqp;
using std::chrono::milliseconds;

constexpr const char* ccsid_label = "x-opt-ccsid";
constexpr const char* encoding_label = "x-opt-encoding";

void set_text(pn_message_t* head, int (*set)(pn_message_t*, const char*), const std::string& text) {
  if (text.find('\0') != std::string::npos)
    throw Error(Reason::usage, "a message's address or field holds a NUL byte");
  if (!text.empty()) set(head, text.c_str());
}

}  // namespace

std::string encode(const std::string& address, const Message& message, bool is_call) {
  const Message usual;
  pn_message_t* head = decode_head({});
  set_text(head, pn_message_set_address, address);
  set_text(head, pn_message_set_group_id, message.key);
  set_text(head, pn_message_set_reply_to, message.reply_to);
  set_text(head, pn_message_set_content_type, message.format);
  if (!message.id.empty()) pn_message_set_id(head, {PN_STRING, {.as_bytes = bytes_of(message.id)}});
  if (!message.correlation_id.empty()) set_correlation_id(head, message.correlation_id);
  if (!message.sender.empty()) pn_message_set_user_id(head, bytes_of(message.sender));
  pn_message_set_durable(head, true);
  pn_message_set_priority(head, static_cast<std::uint8_t>(std::clamp(message.priority, 0, 255)));
  pn_message_set_creation_time(head,
                               std::chrono::duration_cast<milliseconds>(message.put_at.time_since_epoch()).count());
  if (message.expiry.count() > UINT32_MAX) {
    const auto now = std::chrono::duration_cast<milliseconds>(std::chrono::system_clock::now().time_since_epoch());
    pn_message_set_expiry_time(head,
                               (now + std::min<milliseconds>(message.expiry, std::chrono::years(100))).count());
  } else if (message.expiry.count() > 0) {
    pn_message_set_ttl(head, static_cast<pn_millis_t>(message.expiry.count()));
  }
  if (is_call) {
    pn_data_fill(pn_message_annotations(head), "{sisiso}", ccsid_label, message.ccsid, encoding_label,
                 message.encoding, call_annotation, true);
  } else if (message.ccsid != usual.ccsid || message.encoding != usual.encoding) {
    pn_data_fill(pn_message_annotations(head), "{sisi}", ccsid_label, message.ccsid, encoding_label,
                 message.encoding);
  }
  std::vector<NamedValue> properties;
  for (const auto& [name, value] : message.properties) {
    if (name != dedup_property || message.dedup.empty()) properties.push_back({name, value});
  }
  if (!message.dedup.empty()) properties.push_back({dedup_property, message.dedup});
  set_properties(head, properties);
  std::string encoded = encode_head(head);
  append_section(encoded, Section::Kind::data, false, message.body);
  return encoded;
}

Message decode(std::string_view bytes, bool* marks_a_miss) {
  const std::vector<Section> sections = split_message(bytes);
  pn_message_t* head = decode_head(sections);
  const std::string address = or_empty(pn_message_get_address(head));
  const std::int64_t latest = milliseconds(std::chrono::years(250)).count();
  Message message{.body = body_of(sections),
                  .key = or_empty(pn_message_get_group_id(head)),
                  .id = id_text(pn_message_get_id(head)),
                  .correlation_id = id_text(pn_message_get_correlation_id(head)),
                  .reply_to = or_empty(pn_message_get_reply_to(head)),
                  .expiry = milliseconds(pn_message_get_ttl(head)),
                  .priority = pn_message_get_priority(head),
                  .format = or_empty(pn_message_get_content_type(head)),
                  .topic = address.starts_with(topic_scheme) ? address.substr(topic_scheme.size()) : "",
                  .sender = std::string(view(pn_message_get_user_id(head))),
                  .put_at = std::chrono::system_clock::time_point(
                      milliseconds(std::clamp<std::int64_t>(pn_message_get_creation_time(head), 0, latest))),
                  .attempt = static_cast<int>(pn_message_get_delivery_count(head) + 1)};
  pn_data_t* labels = pn_message_annotations(head);
  // No sender can forge one, since only the queue manager's own messages come with no user.
  if (marks_a_miss != nullptr) *marks_a_miss = message.sender.empty() && find_key(labels, missed_annotation);
  if (find_key(labels, ccsid_label)) message.ccsid = pn_data_get_int(labels);
  if (find_key(labels, encoding_label)) message.encoding = pn_data_get_int(labels);
  for (const NamedValue& each : properties_of(head, true))
    (each.name == dedup_property ? message.dedup : message.properties[each.name]) = each.value;
  return message;
}

}  // namespace tpmon::client
