#include "monitor/gateway/message.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/amqp/addresses.hpp"
#include "base/amqp/sections.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "monitor/gateway/conditions.hpp"
#include "monitor/gateway/limits.hpp"

namespace tpmon::gateway {
namespace {

using std::chrono::milliseconds;
milliseconds now() {
  return std::chrono::duration_cast<milliseconds>(std::chrono::system_clock::now().time_since_epoch());
}

std::optional<milliseconds> expiry_of(pn_message_t* message) {
  constexpr std::int64_t century_ms = milliseconds(std::chrono::years(100)).count();
  if (pn_message_get_ttl(message) > 0) return milliseconds(pn_message_get_ttl(message));
  if (pn_message_get_expiry_time(message) <= 0) return std::nullopt;
  return milliseconds(std::clamp<std::int64_t>(pn_message_get_expiry_time(message) - now().count(), 1, century_ms));
}

void describe_stored(pn_message_t* head, const dbq::Message& message) {
  if (message.key != nullptr) pn_message_set_group_id(head, message.key);
  if (message.correlation_id != nullptr) set_correlation_id(head, message.correlation_id);
  std::vector<NamedValue> properties = parse_properties(message.properties);
  if (message.dedup != nullptr) properties.push_back({dedup_property, message.dedup});
  set_properties(head, properties);
  pn_message_set_creation_time(head,
                               std::chrono::duration_cast<milliseconds>(message.put_at.time_since_epoch()).count());
}

// A dead letter's header fields replace its annotations, as x-opt-dlh-Reason and so on.
void annotate(pn_message_t* head, const Json& header) {
  if (!header.contains("dead")) return;
  pn_data_t* annotations = pn_message_annotations(head);
  pn_data_clear(annotations);
  pn_data_put_map(annotations);
  pn_data_enter(annotations);
  for (const auto& [name, value] : header["dead"].items()) {
    pn_data_put_symbol(annotations, bytes_of("x-opt-dlh-" + name));
    value.is_number()
        ? pn_data_put_long(annotations, value)
        : pn_data_put_string(annotations, bytes_of(value.is_string() ? value.get<std::string>() : ""));
  }
}

}  // namespace

dbq::Sent decode_message(std::string_view bytes) {
  const std::vector<Section> sections = split_message(bytes);
  dbq::Sent sent;
  std::size_t beside_body = 0;
  sent.body = body_of(sections);
  for (const Section& section : sections) {
    if (is_plain(section)) {
      if (&section == &*std::ranges::find_if(sections, is_plain))
        append_section(sent.envelope, section.kind, section.holds_string(), "");
      continue;
    }
    if (section.kind != Section::Kind::delivery_annotations) sent.envelope += section.whole;
    if (!section.is_body()) beside_body += section.whole.size();
  }
  if (beside_body > limits::bytes_beside_a_body || sent.envelope.size() > dbq::longest_body_bytes)
    throw Error(Reason::usage,
                fmt::format("the properties and annotations take more than {} bytes", limits::bytes_beside_a_body));

  pn_message_t* head = decode_head(sections);
  sent.address = or_empty(pn_message_get_address(head));
  sent.key = or_empty(pn_message_get_group_id(head));
  if (pn_data_t* map = pn_message_properties(head); find_key(map, dedup_property)) sent.dedup = text_of(map);
  // What is left out here is still in the envelope.
  std::vector<NamedValue> properties = properties_of(head, false);
  std::erase_if(properties,
                [](const NamedValue& each) { return each.name == dedup_property || !flaw_of(each).empty(); });
  sent.properties = properties_json(properties);
  sent.reply_to = or_empty(pn_message_get_reply_to(head));
  sent.correlation_id = id_text(pn_message_get_correlation_id(head));
  // By the usual convention, the reply to a request with no correlation id has the request's message id as one.
  if (sent.correlation_id.empty() && !sent.reply_to.empty()) sent.correlation_id = id_text(pn_message_get_id(head));
  if ((sent.dedup + sent.correlation_id).find('\0') != std::string::npos)
    throw Error(Reason::usage, "a dedup id or a correlation id holds a NUL");
  sent.is_call = find_key(pn_message_annotations(head), call_annotation);
  if (sent.is_call && sent.reply_to.empty()) throw Error(Reason::usage, "a call has no reply-to");
  sent.expiry = expiry_of(head);
  return sent;
}

std::string encode_message(const dbq::Message& message) {
  const std::vector<Section> sections = split_message(message.envelope);
  pn_message_t* head = decode_head(sections);
  if (sections.empty()) describe_stored(head, message);
  // A channel may have added a queue manager's name.
  pn_message_set_reply_to(head, message.reply_to);
  if (message.header != nullptr) annotate(head, Json::parse(message.header));
  if (message.topic != nullptr) pn_message_set_address(head, (topic_scheme + message.topic).c_str());
  pn_message_set_durable(head, true);
  pn_message_set_first_acquirer(head, false);
  pn_message_set_delivery_count(head, static_cast<std::uint32_t>(message.rollbacks));
  // The stamped sender, whatever the message claimed.
  pn_message_set_user_id(head, bytes_of(message.sender));
  const std::string id = std::to_string(message.id);
  if (pn_message_get_id(head).type == PN_NULL) pn_message_set_id(head, {PN_STRING, {.as_bytes = bytes_of(id)}});
  const auto expires = message.expiry_time();
  const milliseconds at =
      expires ? std::chrono::duration_cast<milliseconds>(expires->time_since_epoch()) : milliseconds(0);
  pn_message_set_expiry_time(head, at.count());
  const std::int64_t left = expires ? std::max<std::int64_t>(1, (at - now()).count()) : 0;
  pn_message_set_ttl(head, left > UINT32_MAX ? 0 : static_cast<pn_millis_t>(left));

  std::string encoded = encode_head(head);
  if (sections.empty()) {
    const bool is_text = is_utf8(message.body);
    append_section(encoded, is_text ? Section::Kind::value : Section::Kind::data, is_text, message.body);
  }
  for (const Section& section : sections) {
    if (is_plain(section)) {
      append_section(encoded, section.kind, section.holds_string(), message.body);
    } else if (section.kind >= Section::Kind::data) {
      encoded += section.whole;
    }
  }
  return encoded;
}

}  // namespace tpmon::gateway
