#include "monitor/cli/message_flags.hpp"

#include <set>

#include "base/amqp/addresses.hpp"
#include "base/properties.hpp"
#include "base/text.hpp"
#include "base/values.hpp"
#include "dbq/catalog/held_keys.hpp"
#include "monitor/cli/format_flags.hpp"
#include "monitor/cli/over_channel.hpp"

namespace tpmon::cli {
namespace {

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
  for (const char* flag : {"--job", "--delay", "--due", "--database"}) arguments.allow_one_of({"--url", flag});
  if (arguments.has("--reconnect") && !arguments.has("--url"))
    throw Error(Reason::usage, "--reconnect needs --url");
  return arguments.has("--url");
}

dbq::Load described_load(const Arguments& arguments, const dbq::Target& target, std::size_t file_operand) {
  arguments.allow_one_of({"--delay", "--due"});
  const std::string path = arguments.operands().size() > file_operand ? arguments.operands()[file_operand] : "-";
  return {.path = path,
          .format = record_format(arguments, path),
          .target = target,
          .skip = arguments.integer("--skip", 0).value_or(0),
          .wait = arguments.duration("--wait").value_or(dbq::Load().wait),
          .timing = {arguments.duration("--delay"), arguments.duration("--expiry"),
                     parsed_flag(arguments, "--due", parse_time)},
          .reply_to = non_empty(arguments, "--reply-to"),
          .correlation_id = non_empty(arguments, "--correlation-id"),
          .properties = given_properties(arguments)};
}

// Records with no key would pass a held key's, and one another. That is too easily done by leaving out a flag.
void check_keys_given(Context& context, const dbq::Load& request) {
  context.arguments.allow_one_of({"--no-key", "--key", "--key-field", "--key-bytes"});
  if (request.format.has_key() || context.arguments.has("--no-key")) return;
  if (!dbq::is_ordered_by_key(context.databases().manager(), request.target)) return;
  throw Error(
      Reason::usage,
      request.target.name +
          " is ordered by key, and these records have none, so they would keep no order and pass any held key",
      "Give --key-field, --key-bytes or --key. If that is what you want, give --no-key.");
}

std::vector<Option> and_message_options(std::vector<Option> own) {
  own.insert(own.end(), format_options.begin(), format_options.end());
  own.insert(own.end(), {{"--skip", "N", "pass over the first N records"},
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
