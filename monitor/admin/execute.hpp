#pragma once

// Runs MQSC, for runmqsc, setmqaut and the command queue alike.

#include "definitions/mqsc/script.hpp"
#include "monitor/admin/session.hpp"

namespace tpmon::admin {

struct Outcome {
  enum class Status { done, failed, syntax_error };

  Status status = Status::done;
  int reason = 0;  // MQ's code.
  std::vector<Response> responses;
};

// What can be known with no database.
Outcome verify(const mqsc::Statement& statement);
// A command that fails changes nothing. It throws only if the database is lost.
Outcome execute(Session& session, const mqsc::Statement& statement);

// As runmqsc prints it.
std::string to_lines(const Response& response);
Json to_json(const mqsc::Statement& statement, const Outcome& outcome);

}  // namespace tpmon::admin
