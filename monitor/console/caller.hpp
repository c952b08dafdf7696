#pragma once

// One call by a user who has logged in: its arguments, and what the user may do.

#include <nlohmann/json.hpp>

#include "dbq/queue/databases.hpp"
#include "monitor/admin/session.hpp"
#include "monitor/console/charts.hpp"

namespace tpmon::console {

// The part of a list that a call asks for.
struct Paging {
  static constexpr std::int64_t size = 100;
  std::int64_t from = 0;

  // How many rows from the start of the list are needed to fill the page, and to know whether more follow.
  [[nodiscard]] std::int64_t needed() const { return from + size + 1; }
  // From such rows: `rows`, `from` and `more`.
  [[nodiscard]] Json cut(Json rows) const;
};

class Caller {
 public:
  using Rights = std::initializer_list<const char*>;

  Caller(dbq::Databases& its_databases, const Charts& its_charts, const std::string& its_user, Json arguments);

  // An argument that is missing or null is empty. One of the wrong type throws Error(Reason::usage).
  [[nodiscard]] std::optional<std::string> text(const std::string& name) const;
  [[nodiscard]] std::optional<std::int64_t> number(const std::string& name) const;
  [[nodiscard]] std::string required(const std::string& name) const;
  // The argument `words`, trimmed, unless that leaves nothing.
  [[nodiscard]] std::optional<std::string> words() const;
  [[nodiscard]] Paging paging() const;
  // The argument `body`, which replaces a message's. Only an administrator may give one, since the message keeps
  // its sender.
  [[nodiscard]] std::optional<std::string> correction() const;

  [[nodiscard]] bool is_administrator() const;
  // For `dsp` or `browse`.
  [[nodiscard]] dbq::QueueNames queues_with(const char* right) const;
  // The rows whose `queue` the user may see.
  [[nodiscard]] Json visible(Json rows) const;
  // The user's rights on each `queue` of the rows.
  [[nodiscard]] Json rights_on(const Json& rows) const;
  [[nodiscard]] bool may(const std::string& queue, const char* right) const;
  void demand(const std::string& queue, Rights rights) const;

  // What a page shows, with what every page must know of its user.
  [[nodiscard]] Json page(Json content) const;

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
Calls job_calls();
Calls time_calls();
Calls system_calls();
Calls mqsc_calls();

enum class Order { soonest_first, latest_first };
// Merges a list of each database, each of which is already in that order of its rows' `time`.
Json from_each_home(Caller& caller, const char* time, Order order,
                    const std::function<Json(dbq::Connection&)>& list);

// How much of a body a list shows, and how much a message's own page does.
constexpr std::size_t listed_bytes = 500;
constexpr std::size_t opened_bytes = 64 << 10;
// The start of a body: its size in `bytes`, whether it is `whole`, and `text` or, if it is not text, `hex`.
Json excerpt_of(std::string_view body, std::size_t longest);
// A message's fields, with that as `body`.
Json with_excerpt(Json fields, std::string_view body, std::size_t longest = opened_bytes);

}  // namespace tpmon::console
