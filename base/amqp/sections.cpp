#include "base/amqp/sections.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/hex.hpp>
#include <boost/uuid/uuid_io.hpp>
#include <nlohmann/json.hpp>

#include "base/amqp/addresses.hpp"

namespace tpmon::amqp {
namespace {

using Json = nlohmann::ordered_json;
using Kind = Section::Kind;

std::string to_text(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

// An id that is not a string is spelt as in AMQP's mapping for JMS, so that a service's reply has it back.
constexpr std::string_view ulong_prefix = "ID:AMQP_ULONG:";
constexpr std::string_view uuid_prefix = "ID:AMQP_UUID:";
constexpr std::string_view binary_prefix = "ID:AMQP_BINARY:";

std::string hex(std::string_view bytes) {
  return boost::algorithm::hex_lower(std::string(bytes));
}

std::string uuid_text(const pn_uuid_t& uuid) {
  boost::uuids::uuid value{};
  std::ranges::copy(uuid.bytes, value.begin());
  return to_string(value);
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
        items[i].is_string() ? items[i].get<std::string>() : to_text(items[i]), std::move(items[i + 1]));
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

NamedValue named_value(std::string name, pn_data_t* data) {
  using Type = NamedValue::Type;
  if (pn_data_type(data) == PN_FLOAT)
    return {std::move(name), fmt::format("{}", pn_data_get_float(data)), Type::number};
  if (pn_data_type(data) == PN_DOUBLE)
    return {std::move(name), fmt::format("{}", pn_data_get_double(data)), Type::number};
  const Json value = json_of(data);
  return {std::move(name), text_of(data),
          value.is_number()    ? Type::number
          : value.is_boolean() ? Type::boolean
                               : Type::text};
}

int put_value(pn_data_t* data, const NamedValue& property) {
  if (property.type == NamedValue::Type::text) return pn_data_put_string(data, bytes_of(property.value));
  const Json value = Json::parse(property.value);
  if (value.is_boolean()) return pn_data_put_bool(data, value);
  if (value.is_number_float()) return pn_data_put_double(data, value);
  const bool is_huge = value.is_number_unsigned() && value.get<std::uint64_t>() > INT64_MAX;
  return is_huge ? pn_data_put_ulong(data, value) : pn_data_put_long(data, value);
}

}  // namespace

std::vector<NamedValue> properties_of(pn_message_t* message, bool with_nulls) {
  std::vector<NamedValue> properties;
  pn_data_t* map = pn_message_properties(message);
  pn_data_rewind(map);
  for (const bool is_map = pn_data_next(map) && pn_data_enter(map); is_map && pn_data_next(map);) {
    std::string name(view(pn_data_get_bytes(map)));
    const pn_type_t type = pn_data_next(map) ? pn_data_type(map) : PN_INVALID;
    const bool is_decimal = type == PN_DECIMAL32 || type == PN_DECIMAL64 || type == PN_DECIMAL128;
    if (type != PN_INVALID && !is_decimal && type < PN_DESCRIBED && (with_nulls || type != PN_NULL))
      properties.push_back(named_value(std::move(name), map));
  }
  return properties;
}

void set_properties(pn_message_t* message, const std::vector<NamedValue>& properties) {
  if (properties.empty()) return;
  pn_data_t* map = pn_message_properties(message);
  pn_data_put_map(map);
  pn_data_enter(map);
  for (const NamedValue& each : properties) {
    pn_data_put_string(map, bytes_of(each.name));
    put_value(map, each);
  }
  pn_data_exit(map);
}

// What is left out is still in the envelope.
std::string stored_properties(pn_message_t* message) {
  std::vector<NamedValue> properties = properties_of(message, false);
  std::erase_if(properties,
                [](const NamedValue& each) { return each.name == dedup_property || !flaw_of(each).empty(); });
  return properties_json(properties);
}

// dbq_store.selectable() has the value of each that is left out.
std::string stored_labels(pn_message_t* message) {
  std::vector<NamedValue> labels;
  const auto add_text = [&](const char* name, std::string text) {
    if (!text.empty()) labels.push_back({name, std::move(text)});
  };
  const auto add_number = [&](const char* name, std::int64_t number, std::int64_t usual) {
    if (number != usual) labels.push_back({name, std::to_string(number), NamedValue::Type::number});
  };
  add_text("JMSMessageID", id_text(pn_message_get_id(message)));
  add_text("JMSType", or_empty(pn_message_get_subject(message)));
  add_text("JMSDeliveryMode", pn_message_is_durable(message) ? "" : "NON_PERSISTENT");
  add_number("JMSPriority", std::min<int>(pn_message_get_priority(message), 9), PN_DEFAULT_PRIORITY);
  add_number("JMSTimestamp", pn_message_get_creation_time(message), 0);
  add_number("JMSXGroupSeq", pn_message_get_group_sequence(message), 0);
  add_number("borrows_id", borrows_its_id(message) ? 1 : 0, 0);
  std::erase_if(labels, [](const NamedValue& each) { return !flaw_of(each).empty(); });
  return properties_json(labels);
}

bool borrows_its_id(pn_message_t* message) {
  return !or_empty(pn_message_get_reply_to(message)).empty() &&
         id_text(pn_message_get_correlation_id(message)).empty();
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

pn_message_t* decode_head(const std::vector<Section>& sections) {
  thread_local const std::unique_ptr<pn_message_t, decltype(&pn_message_free)> message(pn_message(),
                                                                                       pn_message_free);
  // Proton may point into it.
  thread_local std::string head;
  head.clear();
  for (const Section& section : sections) {
    if (section.kind >= Kind::data || section.kind == Kind::delivery_annotations) continue;
    append_section(head, section.kind, section.value);
  }
  pn_message_clear(message.get());
  if (!head.empty() && pn_message_decode(message.get(), head.data(), head.size()) != 0)
    throw Error(Reason::usage, "the message's header or properties cannot be decoded");
  return message.get();
}

std::string encode_head(pn_message_t* head) {
  struct Buffer : pn_rwbytes_t {
    ~Buffer() { std::free(start); }
  };
  thread_local Buffer buffer{};
  const ssize_t size = pn_message_encode2(head, &buffer);
  if (size < 0) throw Error(Reason::usage, "the message's properties cannot be encoded");
  return {buffer.start, static_cast<std::size_t>(size)};
}

bool is_plain(const Section& section) {
  return section.kind != Kind::sequence && section.is_body() && (section.holds_string() || section.holds_binary());
}

std::string body_of(const std::vector<Section>& sections) {
  std::string body;
  Json sequence;
  for (const Section& section : sections) {
    if (!section.is_body()) continue;
    if (is_plain(section)) {
      body += section.content();
    } else if (Json value = json_of(decode_value(section.value).get()); section.kind == Kind::sequence) {
      for (Json& item : value) sequence.push_back(std::move(item));
    } else if (!value.is_null()) {
      body = to_text(value);
    }
  }
  return sequence.is_null() ? body : to_text(sequence);
}

std::string text_of(pn_data_t* value) {
  const Json json = json_of(value);
  return json.is_string() ? json.get<std::string>() : json.is_null() ? "" : to_text(json);
}

}  // namespace tpmon::amqp
