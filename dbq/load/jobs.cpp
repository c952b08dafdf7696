#include "dbq/load/jobs.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "dbq/pg/situation.hpp"

namespace tpmon::dbq {
namespace {

Advised loaded_before(const std::string& job) {
  return {Error(Reason::refused, "this file was already loaded as job " + job), Situation::file_of_another_job,
          job};
}

}  // namespace

JobLock::JobLock(const std::string& database, const std::string& job)
    : connection_(database, "tpmon job", Settings::each_transaction), transaction_(connection_) {
  // The short wait is for a run that has just been killed, whose backend may not have noticed yet.
  connection_.script("SET LOCAL lock_timeout = '500ms'; SET LOCAL idle_in_transaction_session_timeout = 0");
  try {
    connection_.query("SELECT pg_advisory_xact_lock(dbq_store.job_lock(), hashtext($1))", {job});
  } catch (const Error& error) {
    if (error.reason() != Reason::not_yet) throw;
    throw Advised(Error(Reason::refused, "job " + job + " is already running"), Situation::job_running, job);
  }
  // The statement above keeps its snapshot until the next one replaces it.
  connection_.script("SELECT");
}

Job open_job(Connection& connection, const std::string& name, const JobFile& file, const JobTerms& terms,
             const Target& target, bool again) {
  Transaction transaction(connection);
  if (terms.keeps_results || terms.then_queue)
    connection.query("SELECT dbq_store.check_followable($1, $2, $3)",
                     {target.name, target.is_group, terms.then_queue});
  const Result row = connection.query(
      "SELECT id, submitted + duplicate, queue, name, records, concat(target, ' ', options),"
      " name = $1, digest = $3, (target, options) = ($5, $6) FROM dbq_store.open_job($1, $2, $3, $4, $5, $6, $7, "
      "$8, $9)",
      {name, connection.storable(file.path), file.digest, file.records, terms.target, terms.options, again,
       terms.keeps_results, terms.then_queue});
  const Job job{row.as<JobId>(0, 0), row.integer(0, 1),
                row.is_null(0, 2) ? std::nullopt : std::optional(row.text(0, 2))};
  const auto conflict = [](const std::string& text) { return Error(Reason::refused, text); };
  if (!row.boolean(0, 6)) throw loaded_before(row.text(0, 3));
  if (!row.boolean(0, 7)) {
    throw Advised(conflict(fmt::format("the file has changed since job {} put {} of its {} records", name,
                                       job.records_in, row.integer(0, 4))),
                  Situation::job_of_another_file, std::to_string(job.records_in));
  }
  if (!row.boolean(0, 8))
    throw Advised(conflict("job " + name + " was started with other options"), Situation::job_with_other_terms,
                  row.text(0, 5));
  transaction.commit();
  return job;
}

void check_other_homes(Databases& databases, const std::string& home, const std::string& name, const JobFile& file,
                       bool again) {
  const std::vector<std::string> homes = databases.homes();
  if (homes.size() == 1 || job_is_busy(databases.at(home), name).has_value()) return;
  for (const std::string& other : homes) {
    if (other == home) continue;
    Result found;
    try {
      found = databases.at(other).query(
          "SELECT name, target FROM dbq_store.job WHERE name = $1"
          " OR digest = $2 AND dbq_store.has_begun(job) AND NOT $3 ORDER BY name <> $1 LIMIT 1",
          {name, file.digest, again});
    } catch (const Error& error) {
      if (error.reason() != Reason::unreachable) throw;
      if (again) continue;
      throw Advised(
          Error(Reason::unreachable,
                fmt::format("cannot tell whether {} has had this job or its file: {}", other, error.what())),
          Situation::jobs_unreachable);
    }
    if (found.rows() == 0) continue;
    if (found.text() != name) throw loaded_before(found.text());
    throw Advised(Error(Reason::refused,
                        fmt::format("job {} was started with {}, in another database", name, found.text(0, 1))),
                  Situation::job_elsewhere, name);
  }
}

void list_jobs(Connection& connection, const EachRow& each) {
  report_each(connection, "SELECT * FROM dbq.jobs ORDER BY started_at", {}, each);
}

Json newest_jobs(Connection& connection, const QueueNames& among, const std::optional<std::string>& words,
                 std::int64_t most) {
  return report(connection,
                "SELECT s.* FROM (SELECT id, name FROM dbq_store.job WHERE ($1::text[] IS NULL OR "
                "dbq_store.queues_of_job(resolved_target) <@ $1)"
                " AND ($2::text IS NULL OR strpos(lower(name), lower($2)) > 0) ORDER BY id DESC LIMIT $3) j,"
                " LATERAL (SELECT * FROM dbq_store.job_status WHERE name = j.name OFFSET 0) s ORDER BY j.id DESC",
                {queue_list(among), words, most});
}

std::vector<std::string> queues_of_job(Connection& connection, const std::string& name) {
  return connection
      .query("SELECT unnest(dbq_store.queues_of_job(resolved_target)) FROM dbq_store.job WHERE name = $1", {name})
      .texts();
}

Json show_job(Connection& connection, const std::string& name) {
  const Json rows = report(connection, "SELECT * FROM dbq.jobs WHERE name = $1", {name});
  if (rows.empty()) throw Error(Reason::refused, "there is no job " + name);
  return rows.front();
}

std::optional<bool> job_is_busy(Connection& connection, const std::string& name, const std::string& authority) {
  const Result busy = connection.query("SELECT dbq.job_is_busy_as(" + as_caller + ", $1, $2)", {name, authority});
  return busy.is_null(0, 0) ? std::nullopt : std::optional(busy.boolean());
}

std::map<std::string, std::int64_t> late_replays(Databases& databases) {
  std::map<std::string, std::int64_t> counts;
  for (const std::string& home : databases.homes()) {
    const Result rows =
        databases.at(home).query("SELECT name, late_replays FROM dbq_store.job WHERE late_replays > 0");
    for (int row = 0; row < rows.rows(); ++row) counts[rows.text(row, 0)] = rows.integer(row, 1);
  }
  return counts;
}

void stream_results(Connection& connection, const std::string& name, const ResultRange& range,
                    const std::function<void(const JobResult&)>& each) {
  connection.stream(
      "SELECT record, outcome, reply, error FROM dbq.job_results WHERE job = $1"
      " AND ($2::text IS NULL OR outcome = $2 OR $2 = 'unprocessed' AND outcome <> 'processed') ORDER BY record "
      "OFFSET $3 LIMIT $4",
      {name, range.outcome, range.skipped, range.most}, [&](const Result& row) {
        const auto value = [&](int column) {
          return row.is_null(0, column) ? std::nullopt : std::optional(row.bytes(0, column));
        };
        each({row.integer(0, 0), row.bytes(0, 1), value(2), value(3)});
      });
}

std::optional<std::int64_t> cancel_job(Connection& connection, const std::string& name,
                                       std::chrono::milliseconds patience, const Actor& actor) {
  Transaction transaction(connection);
  connection.query("SELECT set_config('lock_timeout', $1, true)",
                   {std::clamp<std::int64_t>(patience.count(), 1, INT32_MAX)});
  const Result withdrawn = connection.query("SELECT dbq_store.cancel_job($1, $2, $3)",
                                            {name, actor.who, null_if_empty(connection.storable(actor.why))});
  transaction.commit();
  return withdrawn.is_null(0, 0) ? std::nullopt : std::optional(withdrawn.integer());
}

void forget_job(Connection& connection, const std::string& name, const Actor& actor) {
  commit_one(connection, "SELECT dbq_store.forget_job($1, $2, $3)",
             {name, actor.who, null_if_empty(connection.storable(actor.why))});
}

}  // namespace tpmon::dbq
