#include "services/client/settings.hpp"

#include <boost/algorithm/hex.hpp>
#include <regex>

#include <cerrno>
#include "base/amqp/addresses.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "base/values.hpp"
#include "definitions/ini/stanzas.hpp"

namespace tpmon::client {
namespace {

std::string unescape(std::string text) {
  for (std::size_t at = 0; (at = text.find('%', at)) != std::string::npos; ++at) {
    const std::string digits = text.substr(at + 1, 2);
    if (digits.size() == 2 && digits.find_first_not_of("0123456789abcdefABCDEF") == std::string::npos)
      text.replace(at, 3, boost::algorithm::unhex(digits));
  }
  return text;
}

void read_url(const std::string& url, Settings& settings) {
  static const std::regex whole("amqp(s?)://(?:([^:@/]*)(?::(.*))?@)?([^@/]+)(?:/([^@]*))?");
  static const std::regex endpoint(R"((?:\[([^\]]+)\]|([^:\[ ]+))(?::(\d{1,5}))?)");
  const auto match = [](const std::string& text, const std::regex& form) {
    std::smatch parts;
    // The URL is not repeated, since it may hold a password.
    if (text.size() > 4096 || !std::regex_match(text, parts, form))
      throw Error(Reason::usage, "the URL is not amqp[s]://[USER[:PASSWORD]@]HOST[:PORT][/CHANNEL]");
    return parts;
  };
  const std::smatch parts = match(url, whole);
  settings.tls = parts[1] == "s";
  settings.user = unescape(parts[2]);
  settings.password = unescape(parts[3]);
  settings.channel = unescape(parts[5]);
  for (const std::string& each : split(parts[4].str(), ',')) {
    const std::smatch at = match(each, endpoint);
    // With no channel named, the port is an AMQP channel's own.
    const int usual = settings.channel.empty() ? 5672 : 1414;
    settings.endpoints.push_back({at[1].str() + at[2].str(),
                                  at[3].matched ? static_cast<int>(parse_integer(at[3].str(), 1, 65'535)) : usual});
  }
}

void read_ini(const std::filesystem::path& file, Settings& settings) {
  using Value = const std::string&;
  bool reconnects = true;
  const std::map<std::string, std::function<void(Value)>> keys{
      {"multicast interface", [&](Value text) { settings.interface = text; }},
      {"multicast socketttl", [&](Value text) { settings.hops = static_cast<int>(parse_integer(text, 0, 255)); }},
      {"multicast transratelimit",
       [&](Value text) { settings.kilobits_a_second = parse_integer(text, 100, 100'000'000); }},
      {"ssl sslkeyrepository", [&](Value text) { settings.keys = file.parent_path() / text; }},
      {"channels defrecon",
       [&](Value text) {
         const std::string word = upper_case(text);
         reconnects = word == "YES" || word == "QMGR";
         if (!reconnects && word != "NO" && word != "DISABLED")
           throw Error(Reason::usage, "'" + text + "' is not one of YES, QMGR, NO, DISABLED");
       }},
      {"channels mqreconnecttimeout",
       [&](Value text) { settings.reconnect = std::chrono::seconds(parse_integer(text, 0, 999'999'999)); }}};
  definitions::Diagnostics diagnostics(file);
  for (const definitions::Stanza& stanza : definitions::parse_stanzas(read_text_file(file), diagnostics)) {
    for (const definitions::Stanza::Entry& entry : stanza.entries) {
      const auto known = keys.find(lower_case(stanza.name + " " + entry.key));
      try {
        if (known != keys.end()) {
          known->second(entry.value);
        } else if (equal_ignoring_case(entry.key, "Interface") || !suggestion(entry.key, {"Interface"}).empty()) {
          // Or publications would go out on another network than the one that was meant.
          throw Error(Reason::usage, "did you mean Interface, under Multicast:?");
        }
      } catch (const Error& error) {
        diagnostics.error(entry.line, entry.key + ": " + error.what());
      }
    }
  }
  if (diagnostics.errors() > 0) throw Error(Reason::definitions, diagnostics.describe(diagnostics.all().front()));
  if (!reconnects) settings.reconnect = {};
}

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace

Settings settings_for(const std::string& url, const Options& options) {
  Settings settings;
  read_url(url, settings);
  const std::string named = variable("MQCLNTCF");
  if (!named.empty() || is_present("mqclient.ini")) read_ini(named.empty() ? "mqclient.ini" : named, settings);
  if (!variable("MQSSLKEYR").empty()) settings.keys = variable("MQSSLKEYR");
  if (!options.user.empty()) settings.user = options.user;
  if (!options.password.empty()) settings.password = options.password;
  if (settings.password.empty()) settings.password = variable("TPMON_PASSWORD");
  settings.reconnect = options.reconnect.value_or(settings.reconnect);
  settings.properties[application_property] =
      options.application.empty() ? program_invocation_short_name : options.application;
  if (options.activity_trace)
    settings.properties[trace_property] = *options.activity_trace ? "ENABLED" : "DISABLED";
  return settings;
}

}  // namespace tpmon::client
