#include "monitor/admin/command_server.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <sstream>

#include "base/amqp/mq_reason.hpp"
#include "dbq/catalog/control.hpp"
#include "dbq/mq/channel_calls.hpp"
#include "definitions/pcf/message.hpp"
#include "monitor/admin/execute.hpp"
#include "monitor/admin/pcf_responses.hpp"

namespace tpmon::admin {
namespace {

// They share one transaction, which every other change to the catalog waits for.
constexpr std::size_t most_commands = 100;
constexpr std::size_t longest_reply_bytes = 4'000'000;

Json failure(const std::string& text) {
  return {
      {"CompCode", 2}, {"Reason", failures::command_failed.reason}, {"Error", text}, {"Responses", Json::array()}};
}

Json run(Session& session, const std::string& text) {
  std::vector<mqsc::Statement> statements;
  std::istringstream input(text);
  try {
    for (mqsc::Script script(input); auto statement = script.next();) {
      if (statements.size() == most_commands)
        return failure(fmt::format("a message may hold {} commands; none was run", most_commands));
      statements.push_back(std::move(*statement));
    }
  } catch (const Error& error) {
    return failure(error.what());
  }
  if (statements.empty()) return failure("the message holds no command");
  Json reply{{"CompCode", 0}, {"Reason", 0}, {"Responses", Json::array()}};
  std::size_t bytes = 0;
  for (const mqsc::Statement& statement : statements) {
    Outcome outcome = execute(session, statement);
    const std::size_t size = to_text(to_json(statement, outcome)).size();
    if (size > 1000 && bytes + size > longest_reply_bytes)
      outcome = {Outcome::Status::failed,
                 static_cast<int>(MqReason::msg_too_big_for_q),
                 {{"AMQ8101E", "The answer is too long for one reply; ask for less"}}};
    bytes += size;
    reply["Responses"].push_back(to_json(statement, outcome));
    if (outcome.status == Outcome::Status::done || reply["CompCode"] != 0) continue;
    reply["CompCode"] = 2;
    reply["Reason"] = outcome.reason;
  }
  return reply;
}

}  // namespace

bool serve_command(dbq::Connection& connection, dbq::Databases& side) {
  dbq::Transaction transaction(connection);
  const auto command = dbq::take_command(connection);
  bool announce = false;
  if (command) {
    Session session(connection, side, command->sender, {command->sender.name + " (remote)"});
    for (const std::string& reply : pcf::is_pcf(command->script)
                                        ? answer_pcf(session, command->script)
                                        : std::vector{to_text(run(session, command->script))})
      dbq::answer_command(connection, *command, reply);
    announce = session.queue_state_changed;
  }
  transaction.commit();
  if (announce) dbq::announce(connection);
  return command.has_value();
}

}  // namespace tpmon::admin
