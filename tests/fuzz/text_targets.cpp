// The files that users write.

#include <boost/algorithm/string/replace.hpp>
#include <sstream>

#include "base/files.hpp"
#include "definitions/forms.hpp"
#include "definitions/ini/qm_ini.hpp"
#include "definitions/ini/stanzas.hpp"
#include "definitions/ini/trace_rules.hpp"
#include "definitions/load.hpp"
#include "definitions/mqsc/command.hpp"
#include "definitions/mqsc/script.hpp"
#include "monitor/security/rule.hpp"
#include "target.hpp"

namespace tpmon::fuzz {
namespace {

using namespace definitions;

std::string sample(const std::string& path) {
  return read_text_file(SOURCE_DIR "/" + path);
}

std::string described(const Diagnostics& diagnostics) {
  std::string text;
  for (const Diagnostic& each : diagnostics.all()) {
    const std::string line = diagnostics.describe(each);
    require(line.find_first_of("\r\n") == std::string::npos, "a diagnostic is one line");
    if (each.is_error) text += line + "\n";
  }
  return text;
}

template <class Read>
void require_any_line_ends(const std::string& input, Read read) {
  if (input.find('\r') != std::string::npos) return;
  const std::string expected = read(input);
  for (const char* end : {"\r\n", "\r"})
    require_same(expected, read(boost::replace_all_copy(input, "\n", end)), "line ends do not matter");
}

// As YAML, or the errors.
std::string meaning(const std::string& text, Form form) {
  Diagnostics diagnostics("f");
  const Definitions all = parse(text, form, diagnostics);
  return diagnostics.errors() > 0 ? described(diagnostics) : print_yaml(all);
}

template <Form form>
bool check_definitions(const std::string& input) {
  // read_text_file() lets none through.
  if (input.find('\0') != std::string::npos) return false;
  Diagnostics diagnostics("f");
  const Definitions all = parse(input, form, diagnostics);
  if (!described(diagnostics).empty()) return false;
  const std::string expected = print_yaml(all);
  require_same(expected, meaning(expected, Form::yaml), "printed YAML reads back");
  if (const auto text = accepted([&] { return print_text(all); }))
    require_same(expected, meaning(*text, Form::text), "printed text reads back");
  require_any_line_ends(input, [](const std::string& text) { return meaning(text, form); });
  return true;
}

std::string spelt(const mqsc::Command& command) {
  std::string text = command.verb() + " " + command.noun();
  if (!command.name.empty()) text += "(" + mqsc::in_quotes(command.name) + ")";
  for (const auto& [name, value] : command.options) text += " " + spell(*command.form->options.find(name), value);
  for (const auto& [name, value] : command.attributes)
    text += " " + spell(*command.form->attributes.find(name), value);
  return text;
}

std::optional<security::Rule> rule_of(const mqsc::Command& command) {
  return accepted([&] { return security::Rule(command.name, command["TYPE"], command.attributes); });
}

void check_command(const mqsc::Command& command) {
  const mqsc::Command again = mqsc::parse(spelt(command));
  require(again.name == command.name && again.options == command.options && again.attributes == command.attributes,
          "a command that is spelt out reads back: " + spelt(command));
  if (command.verb() != "SET" || command.noun() != "CHLAUTH") return;
  if (const auto rule = rule_of(command)) {
    const auto dumped = rule_of(mqsc::parse("SET " + rule->describe(true)));
    require(dumped && dumped->identity() == rule->identity(), "a dumped rule is the same rule");
  }
}

std::string commands_of(const std::string& text) {
  std::istringstream stream(text);
  mqsc::Script script(stream);
  std::string all;
  while (const auto statement = accepted([&] { return script.next(); }).value_or(std::nullopt)) {
    if (!statement->problem.empty()) continue;
    if (const auto command = accepted([&] { return mqsc::parse(statement->text); })) {
      check_command(*command);
      all += fmt::format("{}: {}\n", statement->line, spelt(*command));
    }
  }
  return all;
}

bool check_mqsc(const std::string& input) {
  require_any_line_ends(input, commands_of);
  return !commands_of(input).empty();
}

// One command of each form, with every attribute that has a default.
std::vector<std::string> mqsc_seeds() {
  std::vector<std::string> seeds{
      sample("services/two-sites/hq/channels.mqsc"), sample("services/two-sites/branch/channels.mqsc"),
      "SET CHLAUTH('A*') TYPE(SSLPEERMAP) SSLPEER('CN=a*,OU=\"x, y\"') +\n  ADDRESS('10.1-4.*') MCAUSER('it''s')\n"
      "SET CHLAUTH(*) TYPE(BLOCKADDR) ADDRLIST('::1','10.*') WARN(YES);\n* a comment\n"
      "SET CHLAUTH(A) TYPE(USERMAP) CLNTUSER('ann') USERSRC(NOACCESS) DESCR('a -\n b')\n",
      "dis ql(A*) where(curdepth gt 0) maxdepth\nend\n"};
  for (const mqsc::Form& form : mqsc::forms()) {
    std::string text = form.verb + " " + form.noun + (form.name == mqsc::Form::Name::none ? "" : "(A)");
    for (const mqsc::Table* table : {&form.options, &form.attributes}) {
      for (const mqsc::Attribute& attribute : *table) {
        const std::string longer = text + " " + spell(attribute, attribute.fallback);
        if (accepted([&] { return mqsc::parse(longer); })) text = longer;
      }
    }
    seeds.push_back(text);
  }
  return seeds;
}

std::string stanzas_of(const std::string& text) {
  Diagnostics diagnostics("f");
  std::string all;
  for (const Stanza& stanza : parse_stanzas(text, diagnostics)) {
    all += fmt::format("{} {}:\n", stanza.line, stanza.name);
    for (const auto& entry : stanza.entries) all += fmt::format("{} {}={}\n", entry.line, entry.key, entry.value);
  }
  return all + described(diagnostics);
}

bool check_stanzas(const std::string& input) {
  // read_text_file() refuses such a file before any parser has it.
  if (input.find('\0') != std::string::npos) return false;
  require_any_line_ends(input, stanzas_of);
  Diagnostics of_qm("qm.ini");
  Definitions all;
  read_qm_ini(input, all, of_qm);
  Diagnostics of_trace("mqat.ini");
  const TraceRules rules = read_trace_rules(input, of_trace);
  const auto settings = trace_settings(rules, {.on = true}, {.name = "shop"});
  require(!settings || (settings->count >= 0 && settings->interval.count() >= 0), "trace settings are in range");
  const bool sound_qm = described(of_qm).empty();
  return described(of_trace).empty() || sound_qm;
}

}  // namespace

std::vector<Target> text_targets() {
  const std::string everything = sample("tests/definitions/everything.def");
  return {
      {"text",
       check_definitions<Form::text>,
       {everything, "dbqgrpdef -d G -k 1 \\\n -u user # x\ndbqdef -q A -d G -n PG\n"}},
      {"yaml",
       check_definitions<Form::yaml>,
       {meaning(everything, Form::text), sample("services/bank/tpmon.yaml"),
        R"(groups: {G: {queues: [A], service: {command: [run, -c, 'a, "b"'], processes: 2}}})"}},
      {"mqsc", check_mqsc, mqsc_seeds()},
      {"stanzas",
       check_stanzas,
       {"Security:\n  ClusterQueueAccessControl=RQMName # x\n; y\n[Log]\nLogPath=/a\n",
        "AllActivityTrace:\n ActivityInterval=1\n ActivityCount=100\n TraceLevel=MEDIUM\n TraceMessageData=0\n"
        " StopOnGetTraceMsg=ON\nApplicationTrace:\n ApplName=sh*\n ApplFunction=*\n ApplClass=USER\n Trace=ON\n"}},
  };
}

}  // namespace tpmon::fuzz
