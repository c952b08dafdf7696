#include "monitor/admin/pcf_responses.hpp"

#include <nlohmann/json.hpp>
#include <sstream>

#include "base/amqp/mq_reason.hpp"
#include "definitions/pcf/commands.hpp"
#include "monitor/admin/execute.hpp"

namespace tpmon::admin {
namespace {

using Parameters = std::vector<pcf::Parameter>;

// They all fit on a reply queue of the usual depth.
constexpr std::size_t most_responses = 4'000;

mqsc::Statement only_statement(const std::string& text) {
  std::istringstream input(text);
  mqsc::Script script(input);
  auto statement = script.next();
  if (!statement || script.next())
    throw pcf::Unsound(pcf::reason::wrong_value, "a PCF command must come to one MQSC command");
  return std::move(*statement);
}

// One for each text of an Escape, and otherwise for each record. The last has what MQSC would have said beside
// them.
std::vector<Parameters> contents_of(const pcf::Message& command, const mqsc::Statement& statement,
                                    const Outcome& outcome) {
  std::vector<Parameters> contents;
  if (command.command == pcf::escape) {
    for (const Response& response : outcome.responses) contents.push_back(pcf::escape_text(to_lines(response)));
    return contents;
  }
  const Json json = to_json(statement, outcome);
  for (const Json& record : json["Objects"]) contents.push_back(pcf::describe_rule(record));
  if (contents.empty()) contents.emplace_back();
  if (!json["Messages"].empty()) contents.back().push_back(pcf::remarks(json["Messages"]));
  return contents;
}

}  // namespace

std::vector<std::string> answer_pcf(Session& session, std::string_view bytes) {
  pcf::Message command{.is_big_endian = bytes[4] == '\0'};
  std::vector<Parameters> contents;
  int reason = 0;
  try {
    command = pcf::read_header(bytes);
    const mqsc::Statement statement = only_statement(pcf::mqsc_of(pcf::read_message(bytes)));
    const Outcome outcome = execute(session, statement);
    if (outcome.responses.size() > most_responses)
      throw pcf::Unsound(static_cast<int>(MqReason::q_full),
                         "the answer has too many messages for a reply queue; ask for less");
    contents = contents_of(command, statement, outcome);
    reason = outcome.reason;
  } catch (const Error& error) {
    if (error.reason() == Reason::unreachable) throw;
    const auto* unsound = dynamic_cast<const pcf::Unsound*>(&error);
    reason = unsound == nullptr ? pcf::reason::wrong_value : unsound->code;
    contents = {{pcf::remarks({error.what()})}};
  }
  // As in MQ, the cause of a failure is followed by a summary.
  if (contents.empty() || (reason != 0 && reason != pcf::reason::command_failed)) contents.emplace_back();
  std::vector<std::string> responses;
  for (Parameters& parameters : contents) {
    const bool is_last = &parameters == &contents.back();
    responses.push_back(pcf::write_message(
        {pcf::Type::response, command.command, static_cast<std::int32_t>(responses.size() + 1), is_last,
         reason == 0 ? 0 : 2, reason != 0 && is_last ? pcf::reason::command_failed : reason, command.is_big_endian,
         std::move(parameters)}));
  }
  return responses;
}

}  // namespace tpmon::admin
