#pragma once

// One call by a user who has logged in: its arguments, and what the user may do.

#include <nlohmann/json.hpp>

#include "dbq/queue/databases.hpp"
#include "monitor/admin/session.hpp"
#include "monitor/console/charts.hpp"

namespace tpmon::console {

class Caller {
 public:
  Caller(dbq::Databases& its_databases, const Charts& its_charts, const std::string& its_user, Json arguments);

  // An argument that is missing or null is empty. One of the wrong type throws Error(Reason::usage).
  [[nodiscard]] std::optional<std::string> text(const std::string& name) const;
  [[nodiscard]] std::optional<std::int64_t> number(const std::string& name) const;
  [[nodiscard]] std::string required(const std::string& name) const;

  // The rows whose `queue` the user may see.
  Json visible(Json rows);

 private:
  Json arguments_;

 public:
  dbq::Databases& databases;
  const Charts& charts;
  const dbq::Principal user;
  // It has the authority of the user, as a remote command has its sender's.
  admin::Session session;
};

using Calls = std::map<std::string, Json (*)(Caller&)>;
Calls queue_calls();
Calls key_calls();
Calls dead_letter_calls();
Calls mqsc_calls();

// A message's fields with its size in `bytes`, and the start of it as `body` or, if it is not text, as `body_hex`.
Json with_excerpt(Json fields, std::string_view body);

}  // namespace tpmon::console
