#include "dbq/queue/databases.hpp"

#include "dbq/pg/report.hpp"
#include "dbq/queue/catch_up.hpp"

namespace tpmon::dbq {

Connection& Databases::at(const std::string& home) {
  const auto found = connections_.find(home);
  if (found != connections_.end()) return found->second;
  Connection opened =
      open_ ? open_(home, address(home)) : Connection(address(home), "tpmon", Settings::each_transaction);
  if (!open_) catch_up_counters(opened);
  return connections_.emplace(home, std::move(opened)).first->second;
}

const std::string& Databases::address(const std::string& home) const {
  const auto found = addresses_.find(home);
  if (found == addresses_.end()) {
    throw Error(Reason::definitions, "resource manager " + home + " has no connection string",
                "Give it one in the definitions.");
  }
  return found->second;
}

// The definitions' strings come first, because the catalog's have no passwords.
void Databases::learn_addresses() {
  const Result rows = manager().query("SELECT name, database FROM dbq_store.resource_manager");
  for (int row = 0; row < rows.rows(); ++row) addresses_.emplace(rows.text(row, 0), rows.text(row, 1));
}

std::vector<std::string> Databases::homes() {
  std::vector<std::string> names{manager_home};
  if (is_confined()) return names;
  const Result rows = manager().query(
      "SELECT name FROM dbq_store.resource_manager"
      " WHERE name IN (SELECT forward_to FROM dbq_store.queue) ORDER BY 1");
  for (int row = 0; row < rows.rows(); ++row) names.push_back(rows.text(row));
  if (names.size() > 1) learn_addresses();
  return names;
}

std::vector<std::string> Databases::homes_out_of_reach(const std::optional<Target>& target) {
  return manager()
      .query("SELECT dbq.open_target_as(" + as_caller + ", $1, $2, $3)", target_params(target, {confined_to_}))
      .texts();
}

std::string Databases::home_of(const Target& target) {
  if (is_confined()) {
    const std::vector<std::string> elsewhere = homes_out_of_reach(target);
    if (elsewhere.empty()) return manager_home;
    throw Error(Reason::refused, target.name + " has its messages in the database of " + elsewhere.front(),
                "Name that database, in which the role needs its authority too.");
  }
  const Result rows =
      manager().query(target.is_group ? "SELECT DISTINCT forward_to FROM dbq_store.queue WHERE id = ANY ((SELECT "
                                        "members FROM dbq_store.find_group($1))::integer[])"
                                      : "SELECT forward_to FROM dbq_store.resolve_or_fail($1)",
                      {target.name});
  if (rows.rows() != 1 || rows.is_null(0, 0) || rows.text() == manager_home) return manager_home;
  learn_addresses();
  return rows.text();
}

}  // namespace tpmon::dbq
