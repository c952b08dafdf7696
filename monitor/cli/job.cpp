// tpmon job.

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "dbq/load/jobs.hpp"
#include "monitor/cli/command.hpp"
#include "monitor/cli/context.hpp"
#include "monitor/cli/output.hpp"
#include "monitor/cli/waiting.hpp"

namespace tpmon::cli {
namespace {

const std::string& job_name(const Context& context) {
  return context.arguments.operands().front();
}

dbq::Connection& database_of_job(Context& context) {
  for (const std::string& home : context.databases().homes()) {
    dbq::Connection& database = context.databases().at(home);
    if (dbq::job_is_busy(database, job_name(context)).has_value()) return database;
  }
  throw Error(Reason::refused, "there is no job " + job_name(context), "tpmon job list shows the jobs.");
}

Json show(Context& context, dbq::Connection& database) {
  Json job = dbq::list_jobs(database, job_name(context)).at(0);
  context.json() ? print_json(job) : print_fields(job);
  return job;
}

void list_jobs(Context& context) {
  Json jobs = Json::array();
  for (const std::string& home : context.databases().homes()) {
    for (const Json& job : dbq::list_jobs(context.databases().at(home), std::nullopt)) jobs.push_back(job);
  }
  if (context.json()) return print_json(jobs);
  print_table(jobs, {{"JOB", "name"},
                     {"STATE", "state"},
                     {"RECORDS", "records"},
                     {"SUBMITTED", "submitted"},
                     {"DUPLICATE", "duplicate"},
                     {"PENDING", "pending"},
                     {"PROCESSED", "processed"},
                     {"DEAD", "dead"},
                     {"STARTED", "started_at"}});
}

void wait(Context& context) {
  const auto patience = context.arguments.duration("--wait");
  const std::string& name = job_name(context);
  dbq::Connection& database = database_of_job(context);
  const bool ended = wait_until(patience, [&] { return dbq::job_is_busy(database, name) != true; });
  const Json job = show(context, database_of_job(context));
  if (!ended)
    throw Error(Reason::not_yet, "job " + name + " has not ended yet",
                "eedbqls shows whether its queues are moving, and any keys that are held.");
  if (job["state"] == "interrupted") {
    throw Error(Reason::failed, "job " + name + " was interrupted before all of its file was in",
                "Run its tpmon put again.");
  }
  if (job["state"] == "failed") {
    throw Error(Reason::failed,
                fmt::format("job {} has {} dead, {} expired and {} purged", name, display(job["dead"]),
                            display(job["expired"]), display(job["purged"])),
                "tpmon dead list --job " + name + " shows the dead letters.");
  }
}

void forget(Context& context) {
  dbq::forget_job(database_of_job(context), job_name(context), context.actor());
  if (context.json()) return print_json({{"forgotten", job_name(context)}});
  fmt::print("Job {} is forgotten. Its messages stay where they are.\n", display(job_name(context)));
}

}  // namespace

Commands job_commands() {
  return {
      {"job list", "", "List the jobs", {}, list_jobs},
      {"job status",
       "NAME",
       "Count a job's records by what has become of them",
       {},
       [](Context& context) { show(context, database_of_job(context)); }},
      {"job wait",
       "NAME",
       "Wait until a job has no message waiting; exit 1 if any failed",
       {{"--wait", "SECONDS", "give up after this long, with status 75"}},
       wait},
      {"job forget",
       "NAME",
       "Drop a job's record, so that its name and its file can be used again",
       {why_option},
       forget},
  };
}

}  // namespace tpmon::cli
