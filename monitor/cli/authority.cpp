// setmqaut and dspmqaut: MQ's flags, turned into MQSC.

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "dbq/mq/gateways.hpp"
#include "definitions/tp1ee/lexer.hpp"
#include "monitor/admin/execute.hpp"
#include "monitor/cli/command.hpp"
#include "monitor/cli/context.hpp"
#include "monitor/cli/output.hpp"
#include "monitor/security/rights.hpp"

namespace tpmon::cli {
namespace {

using Words = std::vector<std::string>;

const std::vector<Option> flags{
    {"-m", "QMGR", "the queue manager's name, as a check"},
    {"-t", "TYPE", "qmgr, queue, channel, listener, authinfo and so on"},
    {"-n", "PROFILE", "the object's name, which may be generic; not for qmgr"},
    {"-p", "USER", "a user or a database role", true},
    {"-g", "GROUP", "a group", true},
};

std::string object_type(const Context& context) {
  static const std::map<std::string, std::string> short_forms{
      {"Q", "QUEUE"},     {"CHL", "CHANNEL"},  {"CLCN", "CLNTCONN"}, {"COMM", "COMMINFO"}, {"LSTR", "LISTENER"},
      {"NL", "NAMELIST"}, {"PRCS", "PROCESS"}, {"RQMN", "RQMNAME"},  {"SRVC", "SERVICE"},  {"TOP", "TOPIC"}};
  const std::string type = upper_case(context.arguments.required("-t"));
  return short_forms.contains(type) ? short_forms.at(type) : type;
}

std::string keyword(const char* name, Words values) {
  for (std::string& value : values) value = mqsc::in_quotes(value);
  return values.empty() ? "" : fmt::format(" {}({})", name, fmt::join(values, ","));
}

std::string subject(const Context& context, const char* name_keyword) {
  const Arguments& arguments = context.arguments;
  if (!arguments.has("-p") && !arguments.has("-g")) throw Error(Reason::usage, "-p USER or -g GROUP is required");
  const std::string type = object_type(context);
  return keyword("OBJTYPE", {type}) + (type == "QMGR" ? "" : keyword(name_keyword, {arguments.required("-n")})) +
         keyword("PRINCIPAL", arguments.texts("-p")) + keyword("GROUP", arguments.texts("-g"));
}

admin::Outcome run(Context& context, const std::string& text) {
  const mqsc::Statement statement{.text = text};
  const auto require = [](admin::Outcome outcome, Reason otherwise) {
    if (outcome.status == admin::Outcome::Status::done) return outcome;
    const std::string& why = outcome.responses.front().text;
    throw Error(otherwise, outcome.status == admin::Outcome::Status::failed ? why : why.substr(why.find(": ") + 2));
  };
  require(admin::verify(statement), Reason::usage);
  context.queue_manager(context.arguments.text("-m"));
  admin::Session session(context.databases(), context.actor());
  return require(admin::execute(session, statement), Reason::refused);
}

void set(Context& context) {
  const std::string type = object_type(context);
  Words added;
  Words removed;
  bool remove_record = false;
  for (const std::string& word : context.arguments.operands()) {
    if (word == "-remove" || word == "+remove") {
      remove_record = true;
    } else if (word.starts_with('+') || word.starts_with('-')) {
      // In order, so that the later word wins.
      for (const std::string& right : security::expand_rights(type, {word.substr(1)})) {
        std::erase(added, right);
        std::erase(removed, right);
        (word[0] == '+' ? added : removed).push_back(right);
      }

    } else {
      const std::string lookalike = definitions::name_lookalike(word);
      throw Error(Reason::usage, fmt::format("'{}' {}", word,
                                             lookalike.empty() ? "is not an authority such as +put or -get"
                                                               : "starts with " + lookalike));
    }
  }
  if (context.arguments.operands().empty() || (remove_record && context.arguments.operands().size() > 1))
    throw Error(Reason::usage, "give authorities such as +put and -get, or -remove alone");
  if (added.empty()) added.emplace_back("none");
  const admin::Outcome outcome =
      run(context, remove_record ? "DELETE AUTHREC" + subject(context, "PROFILE")
                                 : "SET AUTHREC" + subject(context, "PROFILE") + keyword("AUTHADD", added) +
                                       keyword("AUTHRMV", removed));
  for (const admin::Response& response : outcome.responses) {
    if (response.id.empty()) print_warning(response.text);
  }
  dbq::call_roll(context.databases().manager());
  if (context.json()) return print_json({{"changed", true}});
  fmt::print("The setmqaut command completed successfully.\n");
}

void show_authority(Context& context) {
  Json all = Json::array();
  for (const admin::Response& response : run(context, "DISPLAY ENTAUTH" + subject(context, "OBJNAME")).responses) {
    const auto value = [&](const char* name) {
      return std::ranges::find(response.fields, name, &admin::Field::keyword)->value;
    };
    Words rights = split(lower_case(value("AUTHLIST")), ',');
    std::erase(rights, "none");
    all.push_back({{"entity", value("ENTITY")}, {"object", value("OBJNAME")}, {"authorities", rights}});
    if (context.json()) continue;
    fmt::print("Entity {} has the following authorizations for object {}:\n", value("ENTITY"), value("OBJNAME"));
    for (const std::string& right : rights) fmt::print("\t{}\n", right);
  }
  if (context.json()) print_json(all);
}

// Otherwise -put would be read as -p ut.
bool is_authority(const std::string& word) {
  return word == "-remove" || word.starts_with('+') ||
         (word.starts_with('-') && security::is_right(lower_case(word.substr(1))));
}

}  // namespace

Commands authority_commands() {
  auto with_why = flags;
  with_why.push_back(why_option);
  return {
      {"setmqaut", "+AUTHORITY|-AUTHORITY|-remove...", "Grant or revoke authority on an object", with_why, set,
       is_authority},
      {"dspmqaut", "", "Show what a user or a group may do to an object", flags, show_authority},
  };
}

}  // namespace tpmon::cli
