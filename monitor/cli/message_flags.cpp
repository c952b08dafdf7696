#include "monitor/cli/message_flags.hpp"

#include <set>

#include "base/amqp/addresses.hpp"
#include "base/properties.hpp"
#include "base/text.hpp"
#include "base/values.hpp"
#include "monitor/cli/over_channel.hpp"

namespace tpmon::cli {
namespace {

dbq::RecordFormat::Columns parse_columns(const std::string& text) {
  const std::size_t dash = text.find('-');
  try {
    const auto from = parse_integer(text.substr(0, dash), 1, dbq::longest_body_bytes);
    const auto to =
        parse_integer(dash == std::string::npos ? "" : text.substr(dash + 1), from, dbq::longest_body_bytes);
    return {static_cast<std::size_t>(from), static_cast<std::size_t>(to)};
  } catch (const Error&) {
    throw Error(Reason::usage, "--key-bytes: '" + text + "' is not FROM-TO, counted from 1, such as 1-10");
  }
}

dbq::RecordFormat record_format(const Arguments& arguments) {
  using Framing = dbq::RecordFormat::Framing;
  arguments.allow_one_of({"--whole", "--record-length"});
  arguments.allow_one_of({"--key", "--key-field", "--key-bytes"});
  arguments.allow_one_of({"--dedup", "--dedup-field"});
  dbq::RecordFormat format{.key = non_empty(arguments, "--key"),
                           .key_field = non_empty(arguments, "--key-field"),
                           .dedup = non_empty(arguments, "--dedup"),
                           .dedup_field = non_empty(arguments, "--dedup-field")};
  if (arguments.has("--whole")) format.framing = Framing::whole;
  if (const auto length = arguments.integer("--record-length", 1, dbq::longest_body_bytes)) {
    format.framing = Framing::fixed;
    format.length = *length;
  }
  if (const auto columns = arguments.text("--key-bytes")) format.key_bytes = parse_columns(*columns);
  return format;
}

std::string given_properties(const Arguments& arguments) {
  std::vector<NamedValue> properties;
  std::set<std::string> names;
  for (const std::string& text : arguments.texts("--property")) {
    const std::size_t equals = text.find('=');
    const std::string name = text.substr(0, equals);
    if (name.empty() || equals == std::string::npos)
      throw Error(Reason::usage, "--property: '" + printable(text) + "' is not NAME=VALUE");
    if (name == dedup_property) throw Error(Reason::usage, "--property: give a dedup id with --dedup");
    if (!names.insert(name).second)
      throw Error(Reason::usage, "--property: " + printable(name) + " is given twice");
    properties.push_back({name, text.substr(equals + 1)});
  }
  return properties_json(properties);
}

}  // namespace

std::optional<std::string> non_empty(const Arguments& arguments, const char* flag) {
  auto text = arguments.text(flag);
  if (text && text->empty()) throw Error(Reason::usage, std::string(flag) + " is empty");
  return text;
}

bool is_remote(const Arguments& arguments) {
  for (const char* flag : {"--job", "--delay", "--database"}) arguments.allow_one_of({"--url", flag});
  if (arguments.has("--reconnect") && !arguments.has("--url"))
    throw Error(Reason::usage, "--reconnect needs --url");
  return arguments.has("--url");
}

dbq::Load described_load(const Arguments& arguments, const dbq::Target& target, std::size_t file_operand) {
  return {.path = arguments.operands().size() > file_operand ? arguments.operands()[file_operand] : "-",
          .format = record_format(arguments),
          .target = target,
          .skip = arguments.integer("--skip", 0).value_or(0),
          .wait = arguments.duration("--wait").value_or(dbq::Load().wait),
          .timing = {arguments.duration("--delay"), arguments.duration("--expiry")},
          .reply_to = non_empty(arguments, "--reply-to"),
          .correlation_id = non_empty(arguments, "--correlation-id"),
          .properties = given_properties(arguments)};
}

std::vector<Option> and_message_options(std::vector<Option> own) {
  own.insert(own.end(), {{"--whole", "", "the input is one message; by default each line is"},
                         {"--record-length", "N", "each N bytes are a message"},
                         {"--skip", "N", "pass over the first N records"},
                         {"--key", "K", "the key; a group puts one key's messages on one queue"},
                         {"--key-field", "NAME", "take the key from this field of a JSON record"},
                         {"--key-bytes", "FROM-TO", "take the key from these bytes, counted from 1"},
                         {"--dedup", "ID", "drop the one message if this id was put before"},
                         {"--dedup-field", "NAME", "take each dedup id from this field of a JSON record"},
                         {"--expiry", "D", "discard what is unread this long after the put"},
                         {"--reply-to", "QUEUE", "where replies go"},
                         {"--correlation-id", "ID", "copied to each reply"},
                         {"--property", "NAME=VALUE", "give each message this property; it may be repeated", true},
                         url_option,
                         reconnect_option,
                         trace_option});
  return own;
}

}  // namespace tpmon::cli
