// From a stored message to an AMQP one.

#include <algorithm>
#include <boost/algorithm/hex.hpp>
#include <deque>
#include <nlohmann/json.hpp>
#include <numeric>

#include "base/amqp/addresses.hpp"
#include "base/amqp/sections.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "definitions/pcf/message.hpp"
#include "monitor/gateway/conditions.hpp"
#include "monitor/gateway/message.hpp"

namespace tpmon::gateway {
namespace {

using Part = Section::Kind;

// The items of a section's list or map. Those that are not changed keep their bytes.
class SectionItems {
 public:
  SectionItems(const std::vector<Section>& sections, Part kind) : kind_(kind) {
    if (const auto found = std::ranges::find(sections, kind, &Section::kind); found != sections.end())
      items_ = items_of(found->value);
  }

  std::string_view operator[](std::size_t place) const {
    return place < items_.size() ? items_[place] : encoded_null;
  }
  [[nodiscard]] bool has(std::size_t place) const { return (*this)[place] != encoded_null; }
  void set(std::size_t place, std::string_view encoded) {
    if ((*this)[place] == encoded) return;
    items_.resize(std::max(items_.size(), place + 1), encoded_null);
    items_[place] = changes_.emplace_back(encoded);
  }

  // These two are for a map whose keys are symbols.
  [[nodiscard]] std::size_t place_of(std::string_view key) const {
    std::size_t place = 0;
    while (place < items_.size() && content_of(items_[place]) != key) place += 2;
    return place + 1;
  }
  void set(std::string_view key, std::string_view encoded) {
    const std::size_t place = place_of(key);
    items_.resize(std::max(items_.size(), place + 1), encoded_null);
    set(place - 1, encode_text(Variable::symbol, key));
    set(place, encoded);
  }

  void append_to(std::string& message, Compound type) const {
    if (type == Compound::list || !items_.empty()) append_section(message, kind_, encode_items(type, items_));
  }

 private:
  Part kind_;
  std::vector<std::string_view> items_;
  std::deque<std::string> changes_;
};

std::int64_t in_milliseconds(Timestamp time) {
  return std::chrono::duration_cast<std::chrono::milliseconds>(time.time_since_epoch()).count();
}

// For one that did not come through a channel.
std::string make_envelope(const dbq::Message& message) {
  pn_message_t* head = decode_head({});
  pn_message_set_durable(head, true);
  if (message.key != nullptr) pn_message_set_group_id(head, message.key);
  if (message.correlation_id != nullptr) set_correlation_id(head, message.correlation_id);
  std::vector<NamedValue> properties = parse_properties(message.properties);
  if (message.dedup != nullptr) properties.push_back({dedup_property, message.dedup});
  set_properties(head, properties);
  pn_message_set_creation_time(head, in_milliseconds(message.put_at));
  if (const auto expires = message.expiry_time()) pn_message_set_expiry_time(head, in_milliseconds(*expires));
  std::string envelope = encode_head(head);
  const bool is_text = is_utf8(message.body) && !pcf::is_pcf(message.body);
  append_section(envelope, is_text ? Part::value : Part::data, is_text, "");
  return envelope;
}

void append_header(std::string& encoded, const std::vector<Section>& sections, const dbq::Message& message) {
  enum : std::size_t { ttl = 2, first_acquirer, delivery_count };
  SectionItems header(sections, Part::header);
  const auto expires = message.expiry_time();
  const std::int64_t left =
      expires ? std::max<std::int64_t>(1, in_milliseconds(*expires) -
                                              in_milliseconds(std::chrono::time_point_cast<Timestamp::duration>(
                                                  std::chrono::system_clock::now())))
              : 0;
  header.set(ttl, left == 0 || left > UINT32_MAX ? std::string(encoded_null) : encode_number(Fixed::uint, left));
  header.set(first_acquirer, encoded_false);
  header.set(delivery_count, encode_number(Fixed::uint, message.rollbacks));
  header.append_to(encoded, Compound::list);
}

// A dead letter's header fields join them, as x-opt-dlh-Reason and so on.
void append_annotations(std::string& encoded, const std::vector<Section>& sections, const dbq::Message& message,
                        const Json& header) {
  SectionItems annotations(sections, Part::message_annotations);
  const auto part = [&](const char* name) { return header.contains(name) ? header[name] : Json(); };
  const Json added = part("annotations");
  const Json dead = part("dead");
  for (const auto& [key, value] : added.items())
    annotations.set(boost::algorithm::unhex(key), boost::algorithm::unhex(value.get<std::string>()));
  for (const auto& [name, value] : dead.items()) {
    annotations.set("x-opt-dlh-" + name,
                    value.is_number()
                        ? encode_number(Fixed::long_integer, value)
                        : encode_text(Variable::string, value.is_string() ? value.get<std::string>() : ""));
  }
  if (header.contains("missed")) annotations.set(missed_annotation, encoded_true);
  // A JMS client would otherwise take both addresses to be of the kind that it receives from.
  const auto tell_kind = [&](const char* annotation, bool is_topic) {
    if (!annotations.has(annotations.place_of(annotation)))
      annotations.set(annotation, encode_number(Fixed::byte, is_topic ? 1 : 0));
  };
  const bool replies_to_topic =
      message.reply_to != nullptr && std::string_view(message.reply_to).starts_with(topic_scheme);
  if (message.reply_to != nullptr && (message.topic != nullptr) != replies_to_topic)
    tell_kind("x-opt-jms-reply-to", replies_to_topic);
  annotations.append_to(encoded, Compound::map);
}

void append_properties(std::string& encoded, const std::vector<Section>& sections, const dbq::Message& message,
                       const Json& header) {
  enum : std::size_t { message_id, user_id, to, reply_to = 4, absolute_expiry_time = 8 };
  SectionItems properties(sections, Part::properties);
  if (!properties.has(message_id))
    properties.set(message_id, encode_text(Variable::string, std::to_string(message.id)));
  // The stamped sender, whatever the message claimed.
  properties.set(user_id, encode_text(Variable::binary, header.contains("missed") ? "" : message.sender));
  if (message.topic != nullptr) properties.set(to, encode_text(Variable::string, topic_scheme + message.topic));
  // A channel may have added a queue manager's name, or taken it away.
  const std::string sent(content_of(properties[reply_to]).value_or(""));
  if (message.reply_to == nullptr) {
    if (!sent.empty()) properties.set(reply_to, encoded_null);
  } else if (message.reply_to != stored_address(sent) && message.reply_to != topic_scheme + sent) {
    properties.set(reply_to, encode_text(Variable::string, message.reply_to));
  }
  // One that has been replayed no longer expires.
  if (!message.expires_at) properties.set(absolute_expiry_time, encoded_null);
  properties.append_to(encoded, Compound::list);
}

void append_plain_body(std::string& encoded, const std::vector<Section>& sections, const Section& emptied,
                       std::string_view body) {
  std::vector<std::size_t> lengths;
  for (const std::string_view length : items_of(SectionItems(sections, Part::delivery_annotations)[1]))
    lengths.push_back(unsigned_of(length).value_or(0));
  if (emptied.kind != Part::data || lengths.empty() || std::reduce(lengths.begin(), lengths.end()) != body.size())
    lengths = {body.size()};
  for (const std::size_t length : lengths) {
    append_section(encoded, emptied.kind, emptied.holds_string(), body.substr(0, length));
    body.remove_prefix(std::min(length, body.size()));
  }
}

}  // namespace

std::string encode_message(const dbq::Message& message) {
  const std::string made = message.envelope.empty() ? make_envelope(message) : "";
  const std::vector<Section> sections = split_message(made.empty() ? message.envelope : made);
  const Json header = message.header == nullptr ? Json() : Json::parse(message.header);
  std::string encoded;
  encoded.reserve(message.body.size() + message.envelope.size() + 256);
  append_header(encoded, sections, message);
  append_annotations(encoded, sections, message, header);
  append_properties(encoded, sections, message, header);
  for (const Section& section : sections) {
    if (is_plain(section)) {
      append_plain_body(encoded, sections, section, message.body);
    } else if (section.kind >= Part::application_properties) {
      encoded += section.whole;
    }
  }
  return encoded;
}

}  // namespace tpmon::gateway
