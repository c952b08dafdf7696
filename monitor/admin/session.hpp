#pragma once

// What one MQSC command works with, and what it answers.

#include <optional>

#include "dbq/connection.hpp"
#include "dbq/ids.hpp"
#include "dbq/json.hpp"
#include "definitions/mqsc_command.hpp"

namespace tpmon::admin {

// A word such as NOSHARE has no keyword before it.
struct Field {
  std::string keyword;
  std::string value;
  bool is_word = false;
  bool is_number = false;
};
using Fields = std::vector<Field>;

Field field(const std::string& keyword, const dbq::Json& value);

struct Response {
  std::string id;  // Such as AMQ8006I. A note has none.
  std::string text;
  Fields fields;
};

// A command's refusal, with the number of its AMQ message and MQ's reason code.
class Failure : public Error {
 public:
  Failure(int its_number, int its_code, const std::string& text)
      : Error(Reason::refused, text), number(its_number), code(its_code) {}
  int number;
  int code;
};

class Session {
 public:
  // For the administrator, whose database role may touch the tables. Each command commits by itself.
  Session(dbq::Connection& its_connection, dbq::Actor its_actor)
      : connection(its_connection), actor(std::move(its_actor)), side_(its_connection) {}
  // For the sender of a remote command or a user of the console, inside the caller's transaction. `side` is outside
  // any.
  Session(dbq::Connection& its_connection, dbq::Connection& side, const dbq::Principal& sender,
          dbq::Actor its_actor)
      : connection(its_connection), actor(std::move(its_actor)), side_(side), sender_(sender) {}

  dbq::Connection& connection;
  const dbq::Actor actor;
  std::vector<Response> responses;

  // Set by a command, for execute() to act on once it has committed.
  bool queue_state_changed = false;
  std::function<void()> afterwards;

  [[nodiscard]] bool is_remote() const { return sender_.has_value(); }
  [[nodiscard]] bool may(const std::string& family, const std::string& name, const char* right) const;
  // These throw Failure.
  void demand(const std::string& family, const std::string& name, const char* right) const;
  void demand_administrator() const;
  // It must be of the command's kind.
  [[nodiscard]] mqsc::Object find(const mqsc::Command& command) const;

  void say(int number, std::string text, Fields fields = {});
  void note(std::string text) { responses.push_back({"", std::move(text)}); }
  // Says a DISPLAY's fields, unless its WHERE passes them over. The first `always` are shown unasked.
  bool show(const mqsc::Command& command, int number, const std::string& what, const Fields& fields,
            std::size_t always);

  // The running gateways' reports. Those that are silent get a note.
  dbq::Json gateways();
  // What one of them finds when it dials the channel's partner; null if none does.
  dbq::Json ping(const std::string& channel);

 private:
  dbq::Connection& side_;
  std::optional<dbq::Principal> sender_;
};

}  // namespace tpmon::admin
