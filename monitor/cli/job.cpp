// tpmon job.

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "dbq/load/jobs.hpp"
#include "dbq/queue/timekeeper.hpp"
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
  dbq::Databases& databases = context.databases();
  const auto target = context.optional_target();
  std::vector<std::string> found;
  std::optional<Error> out_of_reach;
  for (const std::string& home : target ? std::vector{databases.home_of(*target)} : databases.homes()) {
    try {
      if (dbq::job_is_busy(databases.at(home), job_name(context), context.authority).has_value())
        found.push_back(home);
    } catch (const Error& error) {
      if (error.reason() != Reason::unreachable) throw;
      out_of_reach = error;
    }
  }
  if (found.size() == 1) return databases.at(found.front());
  if (found.size() > 1) {
    throw Error(Reason::usage, fmt::format("{} each have a job {}", fmt::join(found, " and "), job_name(context)),
                "Name the one that you mean by its target, with -q or -d.");
  }
  if (out_of_reach) throw Error(*out_of_reach);
  throw Error(Reason::refused, "there is no job " + job_name(context), "tpmon job list shows the jobs.");
}

Json show(Context& context, dbq::Connection& database) {
  Json job = dbq::show_job(database, job_name(context));
  context.json() ? print_json(job) : print_fields(job);
  return job;
}

void list_jobs(Context& context) {
  Listing listing(context.json(), {{"JOB", "name"},
                                   {"STATE", "state"},
                                   {"RECORDS", "records"},
                                   {"SUBMITTED", "submitted"},
                                   {"DUPLICATE", "duplicate"},
                                   {"PENDING", "pending"},
                                   {"PROCESSED", "processed"},
                                   {"DEAD", "dead"},
                                   {"STARTED", "started_at"}});
  for (const std::string& home : context.databases().homes())
    dbq::list_jobs(context.databases().at(home), [&](const Json& job) { listing.add(job); });
  listing.close();
}

bool has_ended(const Json& job) {
  return job["state"] == "done" || job["state"] == "failed" || job["state"] == "cancelled";
}

Error not_ended(const Json& job) {
  const std::string name = display(job["name"]);
  if (job["state"] == "interrupted")
    return {Reason::failed, "job " + name + " was interrupted before all of its file was in",
            "Run its tpmon put again, or cancel it."};
  if (job["state"] == "ending" && !job["then_refusal"].is_null())
    return {Reason::not_yet, "job " + name + " cannot tell its end: " + display(job["then_refusal"]),
            "It is told once that is mended."};
  return {Reason::not_yet, "job " + name + " has not ended yet",
          "eedbqls shows whether its queues are moving, and any keys that are held."};
}

void wait(Context& context) {
  const auto patience = context.arguments.duration("--wait");
  const std::string& name = job_name(context);
  dbq::Connection& database = database_of_job(context);
  dbq::Timekeeper timekeeper;
  wait_until(patience, [&] {
    // There may be no monitor to do it.
    if (!context.databases().is_confined()) timekeeper.tell_ends(database);
    return dbq::job_is_busy(database, name) != true;
  });
  const Json job = show(context, database_of_job(context));
  if (!has_ended(job)) throw not_ended(job);
  if (job["state"] == "cancelled") throw Error(Reason::failed, "job " + name + " was cancelled");
  if (job["state"] == "failed") {
    throw Error(Reason::failed,
                fmt::format("job {} has {} dead, {} expired and {} purged{}", name, display(job["dead"]),
                            display(job["expired"]), display(job["purged"]),
                            job["cancelled"] > 0 ? ", and " + display(job["cancelled"]) + " cancelled" : ""),
                job["dead"] > 0 ? "tpmon dead list --job " + name + " shows the dead letters." : "");
  }
}

void print_csv_result(const dbq::JobResult& result) {
  const std::string_view reply = result.reply.value_or("");
  const bool is_text = is_utf8(reply) && reply.find('\0') == std::string_view::npos;
  print_bytes(fmt::format("{},{},{},{}\n", result.record, result.outcome,
                          is_text ? csv_cell(reply) : as_hex_text(reply), csv_cell(result.error.value_or(""))));
}

Json json_result(const dbq::JobResult& result) {
  Json row{{"record", result.record}, {"outcome", result.outcome}};
  if (result.reply) row = with_body(std::move(row), *result.reply, "reply");
  if (!result.reply) row["reply"] = nullptr;
  row["error"] = result.error ? Json(*result.error) : Json();
  return row;
}

void results(Context& context) {
  context.arguments.allow_one_of({"--format", "--json"});
  const bool is_json = context.json() || context.arguments.choice("--format", {"csv", "json"}) == "json";
  dbq::Connection& database = database_of_job(context);
  const dbq::Transaction snapshot(database, dbq::Transaction::one_snapshot);
  const Json job = dbq::show_job(database, job_name(context));
  if (job["keeps_results"] != true) {
    throw Error(Reason::refused, "job " + job_name(context) + " was loaded without --results",
                "tpmon job status has its counts, and tpmon dead list --job its failures.");
  }
  JsonArray array;
  if (!is_json) print_bytes("record,outcome,reply,error\n");
  dbq::stream_results(database, job_name(context), {}, [&](const dbq::JobResult& result) {
    is_json ? array.add(json_result(result)) : print_csv_result(result);
  });
  if (is_json) array.close();
  if (!has_ended(job) && job["state"] != "ending") throw not_ended(job);
}

void cancel(Context& context) {
  const auto patience = context.arguments.duration("--wait").value_or(std::chrono::seconds(30));
  dbq::Connection& database = database_of_job(context);
  const auto withdrawn = dbq::cancel_job(database, job_name(context), patience, context.actor());
  const Json job = dbq::show_job(database, job_name(context));
  if (context.json()) return print_json({{"withdrawn", withdrawn.value_or(0)}, {"job", job}});
  if (!withdrawn) return fmt::print("Job {} has nothing left to cancel.\n", display(job["name"]));
  fmt::print("Job {} is cancelled: {} withdrawn, and {} of its {} had been processed.\n", display(job["name"]),
             counted(*withdrawn, "message"), display(job["processed"]), counted(job["records"], "record"));
}

void forget(Context& context) {
  dbq::forget_job(database_of_job(context), job_name(context), context.actor());
  if (context.json()) return print_json({{"forgotten", job_name(context)}});
  fmt::print("Job {} is forgotten. Its messages stay where they are.\n", display(job_name(context)));
}

}  // namespace

Commands job_commands() {
  Commands commands{
      {"job status",
       "NAME",
       "Count a job's records by what has become of them",
       {},
       for_roles_with("dsp", [](Context& context) { show(context, database_of_job(context)); })},
      {"job wait",
       "NAME",
       "Wait until a job has ended; exit 1 if any record failed",
       {{"--wait", "SECONDS", "give up after this long, with status 75"}},
       for_roles_with("dsp", wait)},
      {"job results",
       "NAME",
       "Print each record's outcome, reply and error, in the order of the file",
       {{"--format", "csv|json", "default csv"}},
       for_roles_with("browse", results)},
      {"job cancel",
       "NAME",
       "Stop a job's load, and withdraw its messages that have not run",
       {{"--wait", "SECONDS", "how long to wait for a transaction that has one of its queues; default 30"},
        why_option},
       cancel},
      {"job forget",
       "NAME",
       "Drop a job's record and results, so that its name and its file can be used again",
       {why_option},
       forget},
  };
  for (Command& command : commands) {
    command.options.insert(command.options.end(),
                           {{"-q", "QUEUE", "its target, if two databases have a job of that name"},
                            {"-d", "GROUP", "the same for a group"}});
  }
  commands.insert(commands.begin(), {"job list", "", "List the jobs", {}, for_roles_with("dsp", list_jobs)});
  return commands;
}

}  // namespace tpmon::cli
