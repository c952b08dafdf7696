#include "monitor/channel/message.hpp"

#include <fmt/format.h>
#include <proton/message.h>

#include <algorithm>
#include <boost/algorithm/hex.hpp>
#include <nlohmann/json.hpp>

#include "dbq/json.hpp"
#include "monitor/channel/limits.hpp"
#include "monitor/channel/proton.hpp"

namespace tpmon::channel {
namespace {

using dbq::Json;
using std::chrono::milliseconds;
using Kind = Section::Kind;

// An id that is not a string is spelt as in AMQP's mapping for JMS, so that a service's reply has it back.
constexpr std::string_view ulong_prefix = "ID:AMQP_ULONG:";
constexpr std::string_view uuid_prefix = "ID:AMQP_UUID:";
constexpr std::string_view binary_prefix = "ID:AMQP_BINARY:";

std::string hex(std::string_view bytes) {
  return boost::algorithm::hex_lower(std::string(bytes));
}

std::string uuid_text(const pn_uuid_t& uuid) {
  std::string text = hex({uuid.bytes, sizeof uuid.bytes});
  for (const std::size_t place : {8, 13, 18, 23}) text.insert(place, "-");
  return text;
}

std::string id_text(const pn_atom_t& id) {
  switch (id.type) {
    case PN_STRING: return std::string(view(id.u.as_bytes));
    case PN_ULONG: return fmt::format("{}{}", ulong_prefix, id.u.as_ulong);
    case PN_UUID: return std::string(uuid_prefix) + uuid_text(id.u.as_uuid);
    case PN_BINARY: return std::string(binary_prefix) + hex(view(id.u.as_bytes));
    default: return "";
  }
}

// A text that id_text() would not have written stays a string.
void set_correlation_id(pn_message_t* message, const std::string& text) {
  pn_atom_t id{PN_STRING, {}};
  std::string digits = text.substr(text.rfind(':') + 1);
  std::erase(digits, '-');
  const bool is_hex =
      digits.size() % 2 == 0 && std::ranges::all_of(digits, [](unsigned char c) { return std::isxdigit(c) != 0; });
  const std::string bytes = is_hex ? boost::algorithm::unhex(digits) : "";
  if (text.starts_with(ulong_prefix)) id = {PN_ULONG, {.as_ulong = std::strtoull(digits.c_str(), nullptr, 10)}};
  if (text.starts_with(binary_prefix)) id = {PN_BINARY, {.as_bytes = bytes_of(bytes)}};
  if (text.starts_with(uuid_prefix)) {
    id = {PN_UUID, {.as_uuid = {}}};
    bytes.copy(id.u.as_uuid.bytes, sizeof id.u.as_uuid.bytes);
  }
  if (id.type == PN_STRING || id_text(id) != text) id = {PN_STRING, {.as_bytes = bytes_of(text)}};
  pn_message_set_correlation_id(message, id);
}

Json json_of(pn_data_t* data);

Json json_of_compound(pn_data_t* data) {
  const pn_type_t type = pn_data_type(data);
  const bool described = type == PN_DESCRIBED || (type == PN_ARRAY && pn_data_is_array_described(data));
  std::vector<Json> items;
  pn_data_enter(data);
  if (described) pn_data_next(data);
  while (pn_data_next(data)) items.push_back(json_of(data));
  pn_data_exit(data);
  if (type == PN_DESCRIBED) return items.empty() ? Json() : std::move(items[0]);
  if (type != PN_MAP) return items;
  Json object = Json::object();
  for (std::size_t i = 0; i + 1 < items.size(); i += 2) {
    // Each level of such keys would escape the one below, and double its length.
    if (items[i].is_structured()) throw Error(Reason::usage, "a map's key is itself a map or a list");
    // Appended, since looking each key up would cost the square of their number.
    object.get_ref<Json::object_t&>().emplace_back(
        items[i].is_string() ? items[i].get<std::string>() : dbq::to_text(items[i]), std::move(items[i + 1]));
  }
  return object;
}

Json json_of(pn_data_t* data) {
  const pn_atom_t atom = pn_data_get_atom(data);
  switch (pn_data_type(data)) {
    case PN_NULL: return nullptr;
    case PN_BOOL: return atom.u.as_bool;
    case PN_UBYTE: return atom.u.as_ubyte;
    case PN_BYTE: return atom.u.as_byte;
    case PN_USHORT: return atom.u.as_ushort;
    case PN_SHORT: return atom.u.as_short;
    case PN_UINT: return atom.u.as_uint;
    case PN_INT: return atom.u.as_int;
    case PN_CHAR: return atom.u.as_char;
    case PN_ULONG: return atom.u.as_ulong;
    case PN_LONG: return atom.u.as_long;
    case PN_TIMESTAMP: return atom.u.as_timestamp;
    case PN_FLOAT: return atom.u.as_float;
    case PN_DOUBLE: return atom.u.as_double;
    case PN_UUID: return uuid_text(atom.u.as_uuid);
    case PN_BINARY: return "\\x" + hex(view(atom.u.as_bytes));
    case PN_STRING:
    case PN_SYMBOL: return view(atom.u.as_bytes);
    case PN_DESCRIBED:
    case PN_ARRAY:
    case PN_LIST:
    case PN_MAP: return json_of_compound(data);
    default: throw Error(Reason::usage, "a decimal has no exact form in JSON; send it as a string");
  }
}

// The sections before the body, decoded into this thread's one message.
pn_message_t* decode_head(const std::vector<Section>& sections) {
  thread_local const std::unique_ptr<pn_message_t, decltype(&pn_message_free)> message(pn_message(),
                                                                                       pn_message_free);
  // Proton may point into it.
  thread_local std::string head;
  head.clear();
  for (const Section& section : sections) {
    if (section.kind >= Kind::data || section.kind == Kind::delivery_annotations) continue;
    head += {'\0', '\x53', static_cast<char>(section.kind)};
    head += section.value;
  }
  pn_message_clear(message.get());
  if (!head.empty() && pn_message_decode(message.get(), head.data(), head.size()) != 0)
    throw Error(Reason::usage, "the message's header or properties cannot be decoded");
  return message.get();
}

std::string dedup_of(pn_message_t* message) {
  pn_data_t* properties = pn_message_properties(message);
  if (!find_key(properties, "dedup")) return "";
  const Json id = json_of(properties);
  return id.is_string() ? id.get<std::string>() : id.is_null() ? "" : dbq::to_text(id);
}

milliseconds now() {
  return std::chrono::duration_cast<milliseconds>(std::chrono::system_clock::now().time_since_epoch());
}

std::optional<milliseconds> expiry_of(pn_message_t* message) {
  constexpr std::int64_t century_ms = milliseconds(std::chrono::years(100)).count();
  if (pn_message_get_ttl(message) > 0) return milliseconds(pn_message_get_ttl(message));
  if (pn_message_get_expiry_time(message) <= 0) return std::nullopt;
  return milliseconds(std::clamp<std::int64_t>(pn_message_get_expiry_time(message) - now().count(), 1, century_ms));
}

bool is_plain(const Section& section) {
  return section.kind != Kind::sequence && section.is_body() && (section.holds_string() || section.holds_binary());
}

void describe_stored(pn_message_t* head, const dbq::Message& message) {
  if (message.key != nullptr) pn_message_set_group_id(head, message.key);
  if (message.correlation_id != nullptr) set_correlation_id(head, message.correlation_id);
  if (message.dedup != nullptr) pn_data_fill(pn_message_properties(head), "{SS}", "dedup", message.dedup);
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
  Json sequence;
  for (const Section& section : sections) {
    if (is_plain(section)) {
      if (&section == &*std::ranges::find_if(sections, is_plain))
        append_section(sent.envelope, section.kind, section.holds_string(), "");
      sent.body += section.content();
      continue;
    }
    if (section.kind != Kind::delivery_annotations) sent.envelope += section.whole;
    if (!section.is_body()) {
      beside_body += section.whole.size();
    } else if (Json value = json_of(decode_value(section.value).get()); section.kind == Kind::sequence) {
      for (Json& item : value) sequence.push_back(std::move(item));
    } else if (!value.is_null()) {
      sent.body = dbq::to_text(value);
    }
  }
  if (!sequence.is_null()) sent.body = dbq::to_text(sequence);
  if (beside_body > limits::bytes_beside_a_body || sent.envelope.size() > dbq::longest_body_bytes)
    throw Error(Reason::usage,
                fmt::format("the properties and annotations take more than {} bytes", limits::bytes_beside_a_body));

  pn_message_t* head = decode_head(sections);
  sent.address = or_empty(pn_message_get_address(head));
  sent.key = or_empty(pn_message_get_group_id(head));
  sent.dedup = dedup_of(head);
  sent.reply_to = or_empty(pn_message_get_reply_to(head));
  sent.correlation_id = id_text(pn_message_get_correlation_id(head));
  // By the usual convention, the reply to a request with no correlation id has the request's message id as one.
  if (sent.correlation_id.empty() && !sent.reply_to.empty()) sent.correlation_id = id_text(pn_message_get_id(head));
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

  thread_local pn_rwbytes_t buffer{0, nullptr};
  const ssize_t size = pn_message_encode2(head, &buffer);
  if (size < 0) throw Error(Reason::usage, "the message's properties cannot be encoded");
  std::string encoded(buffer.start, size);
  if (sections.empty()) {
    const bool is_text = dbq::is_utf8(message.body);
    append_section(encoded, is_text ? Kind::value : Kind::data, is_text, message.body);
  }
  for (const Section& section : sections) {
    if (is_plain(section)) {
      append_section(encoded, section.kind, section.holds_string(), message.body);
    } else if (section.kind >= Kind::data) {
      encoded += section.whole;
    }
  }
  return encoded;
}

}  // namespace tpmon::channel
