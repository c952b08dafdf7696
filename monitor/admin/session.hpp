#pragma once

// What one MQSC command works with, and what it answers.

#include <optional>

#include "dbq/pg/ids.hpp"
#include "dbq/pg/report.hpp"
#include "dbq/queue/databases.hpp"
#include "definitions/mqsc/command.hpp"
#include "monitor/admin/failure.hpp"

namespace tpmon::admin {

// A word such as NOSHARE has no keyword before it.
struct Field {
  std::string keyword;
  std::string value;
  bool is_word = false;
  bool is_number = false;
};
using Fields = std::vector<Field>;

Field field(const std::string& keyword, const Json& value);

struct Response {
  std::string id;  // Such as AMQ8006I. A note has none.
  std::string text;
  Fields fields;
};

class Session {
 public:
  // For the administrator, whose database role may touch the tables. Each command commits by itself.
  Session(dbq::Databases& databases, dbq::Actor its_actor)
      : connection(databases.manager()), side(databases), actor(std::move(its_actor)) {}
  // For the sender of a remote command or a user of the console, inside the caller's transaction. The connections
  // of `its_side` are outside any.
  Session(dbq::Connection& its_connection, dbq::Databases& its_side, const dbq::Principal& sender,
          dbq::Actor its_actor)
      : connection(its_connection), side(its_side), actor(std::move(its_actor)), sender_(sender) {}

  dbq::Connection& connection;
  dbq::Databases& side;
  const dbq::Actor actor;
  std::vector<Response> responses;

  // The answers to a roll call that the caller has just made, for the status displays to use.
  const Json* roll = nullptr;

  // Set by a command, for execute() to act on once it has committed.
  bool queue_state_changed = false;
  std::function<void()> afterwards;

  [[nodiscard]] bool is_remote() const { return sender_.has_value(); }
  [[nodiscard]] bool may(const std::string& family, const std::string& name, const char* right) const;
  // These throw Failure.
  void demand(const std::string& family, const std::string& name, const char* right) const;
  void demand_administrator() const;
  // A queue on another resource manager has its PUT and GET as they are there.
  [[nodiscard]] std::vector<mqsc::Object> list(const std::string& family, const std::string& name) const;
  // It must be of the command's kind.
  [[nodiscard]] mqsc::Object find(const mqsc::Command& command) const;

  // Throws Failure if that database is away.
  void at_resource_manager(const std::string& home, const std::function<void(dbq::Connection&)>& work) const;

  void say(int number, std::string text, Fields fields = {});
  void note(std::string text) { responses.push_back({"", std::move(text)}); }
  // Says a DISPLAY's fields, unless its WHERE passes them over. The first `always` are shown unasked.
  bool show(const mqsc::Command& command, int number, const std::string& what, const Fields& fields,
            std::size_t always);

  // The running gateways' reports. Those that are silent get a note.
  Json gateways();
  // What one of them finds when it dials the channel's partner; null if none does.
  Json ping(const std::string& channel);

 private:
  std::optional<dbq::Principal> sender_;
};

}  // namespace tpmon::admin
