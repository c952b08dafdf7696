// From an AMQP message to a stored one.

#include "monitor/gateway/message.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/hex.hpp>

#include "base/amqp/addresses.hpp"
#include "base/amqp/sections.hpp"
#include "monitor/gateway/conditions.hpp"
#include "monitor/gateway/limits.hpp"

namespace tpmon::gateway {
namespace {

using std::chrono::milliseconds;

std::string envelope_of(const std::vector<Section>& sections) {
  std::vector<std::string> lengths;
  for (const Section& section : sections) {
    if (is_plain(section)) lengths.push_back(encode_number(Fixed::uint, std::ssize(section.content())));
  }
  std::string envelope;
  std::size_t beside_body = 0;
  bool has_plain = false;
  for (const Section& section : sections) {
    if (section.kind > Section::Kind::header && lengths.size() > 1) {
      const std::string list = encode_items(Compound::list, {lengths.begin(), lengths.end()});
      append_section(envelope, Section::Kind::delivery_annotations,
                     encode_items(Compound::map, {encode_text(Variable::symbol, "lengths"), list}));
      lengths.clear();
    }
    if (!section.is_body()) beside_body += section.whole.size();
    if (is_plain(section) && !std::exchange(has_plain, true))
      append_section(envelope, section.kind, section.holds_string(), "");
    if (!is_plain(section) && section.kind != Section::Kind::delivery_annotations) envelope += section.whole;
  }
  if (beside_body > limits::bytes_beside_a_body || envelope.size() > dbq::longest_body_bytes)
    throw Error(Reason::usage,
                fmt::format("the properties and annotations take more than {} bytes", limits::bytes_beside_a_body));
  return envelope;
}

// JMS says in an annotation whether an address is a queue's or a topic's.
std::string address_in(pn_message_t* head, const char* given, const char* kind_annotation) {
  const std::string address = or_empty(given);
  pn_data_t* annotations = pn_message_annotations(head);
  const std::string kind = find_key(annotations, kind_annotation) ? text_of(annotations) : "";
  const bool is_topic = (kind == "1" || kind == "3") && !address.empty() && !address.starts_with(topic_scheme);
  return is_topic ? topic_scheme + address : stored_address(address);
}

// It may be a timestamp, or any kind of integer.
std::optional<std::int64_t> milliseconds_in(pn_message_t* head, const char* annotation) {
  constexpr std::int64_t most = milliseconds(std::chrono::years(7'000)).count();
  pn_data_t* annotations = pn_message_annotations(head);
  if (!find_key(annotations, annotation) || pn_data_is_null(annotations)) return std::nullopt;
  const pn_type_t type = pn_data_type(annotations);
  const double number =
      type >= PN_UBYTE && type <= PN_DOUBLE ? std::strtod(text_of(annotations).c_str(), nullptr) : -1;
  if (!(number >= 0 && number <= most))
    throw Error(Reason::usage, fmt::format("{} is not a number of milliseconds from 0 to {}", annotation, most));
  return number < 1 ? std::nullopt : std::optional(static_cast<std::int64_t>(number));
}

dbq::Timing timing_of(pn_message_t* head) {
  constexpr std::int64_t latest_ms = milliseconds(std::chrono::years(8'000)).count();
  dbq::Timing timing;
  const std::int64_t deadline = pn_message_get_expiry_time(head);
  if (deadline > 0) timing.deadline = Timestamp(milliseconds(std::min(deadline, latest_ms)));
  // A client that wants longer than the field can say fills it.
  const pn_millis_t ttl = pn_message_get_ttl(head);
  if (ttl > 0 && !(ttl == UINT32_MAX && timing.deadline)) timing.expiry = milliseconds(ttl);
  for (const char* annotation : {"x-opt-delivery-time", "x-opt-scheduled-enqueue-time"}) {
    if (const auto due = milliseconds_in(head, annotation))
      timing.due = std::max(timing.due, std::optional(Timestamp(milliseconds(*due))));
  }
  if (const auto delay = milliseconds_in(head, "x-opt-delivery-delay"); delay && !timing.due)
    timing.delay = milliseconds(*delay);
  return timing;
}

}  // namespace

// MQ's clients write queue://QMGR/QUEUE, and leave the queue manager out for their own.
std::string stored_address(const std::string& address) {
  constexpr std::string_view scheme = "queue://";
  if (!address.starts_with(scheme)) return address;
  std::string name = address.substr(scheme.size());
  const std::size_t slash = name.find('/');
  if (slash == std::string::npos) return name;
  return name.substr(slash + 1) + (slash == 0 ? "" : "@" + name.substr(0, slash));
}

std::string stored_annotations(std::string_view map) {
  const std::vector<std::string_view> items = items_of(map);
  std::vector<NamedValue> annotations;
  for (std::size_t i = 1; i < items.size(); i += 2) {
    if (const auto key = content_of(items[i - 1]))
      annotations.push_back(
          {boost::algorithm::hex(std::string(*key)), boost::algorithm::hex(std::string(items[i]))});
  }
  return properties_json(annotations);
}

dbq::Sent decode_message(std::string_view bytes) {
  const std::vector<Section> sections = split_message(bytes);
  dbq::Sent sent{.body = body_of(sections), .envelope = envelope_of(sections)};
  pn_message_t* head = decode_head(sections);
  sent.address = address_in(head, pn_message_get_address(head), "x-opt-jms-dest");
  sent.reply_to = address_in(head, pn_message_get_reply_to(head), "x-opt-jms-reply-to");
  sent.key = or_empty(pn_message_get_group_id(head));
  if (pn_data_t* map = pn_message_properties(head); find_key(map, dedup_property)) sent.dedup = text_of(map);
  sent.properties = stored_properties(head);
  sent.labels = stored_labels(head);
  sent.correlation_id =
      id_text(borrows_its_id(head) ? pn_message_get_id(head) : pn_message_get_correlation_id(head));
  if ((sent.dedup + sent.correlation_id).find('\0') != std::string::npos)
    throw Error(Reason::usage, "a dedup id or a correlation id holds a NUL");
  sent.is_call = find_key(pn_message_annotations(head), call_annotation);
  if (sent.is_call && sent.reply_to.empty()) throw Error(Reason::usage, "a call has no reply-to");
  sent.timing = timing_of(head);
  return sent;
}

}  // namespace tpmon::gateway
