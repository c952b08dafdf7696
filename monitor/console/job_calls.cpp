#include <algorithm>

#include "dbq/load/jobs.hpp"
#include "monitor/console/caller.hpp"

namespace tpmon::console {
namespace {

Json jobs(Caller& caller) {
  const Paging paging = caller.paging();
  const dbq::QueueNames among = caller.queues_with("dsp");
  return caller.page(
      paging.cut(from_each_home(caller, "started_at", Order::latest_first, [&](dbq::Connection& home) {
        return dbq::newest_jobs(home, among, caller.words(), paging.needed());
      })));
}

struct FoundJob {
  std::string name;
  dbq::Connection& database;
  std::vector<std::string> queues;
};

// The user needs the rights on each of its queues.
FoundJob find_job(Caller& caller, Caller::Rights rights) {
  const std::string name = caller.required("job");
  for (const std::string& home : caller.databases.homes()) {
    dbq::Connection& database = caller.databases.at(home);
    if (!dbq::job_is_busy(database, name).has_value()) continue;
    FoundJob job{name, database, dbq::queues_of_job(database, name)};
    const auto sees = [&](const std::string& queue) {
      return caller.may(queue, "dsp") || caller.may(queue, "browse") || caller.may(queue, "chg");
    };
    if (job.queues.empty() ? !caller.is_administrator() : !std::ranges::all_of(job.queues, sees)) continue;
    for (const std::string& queue : job.queues) caller.demand(queue, rights);
    return job;
  }
  if (caller.is_administrator()) throw Error(Reason::unknown_queue, "there is no job " + name);
  throw admin::Failure(admin::failures::not_authorized,
                       "there is no job " + name + " on whose queues you have +dsp");
}

Json job(Caller& caller) {
  const FoundJob found = find_job(caller, {"dsp"});
  Json rights = Json::array();
  for (const char* right : {"browse", "chg", "get"}) {
    if (std::ranges::all_of(found.queues, [&](const std::string& queue) { return caller.may(queue, right); }))
      rights.push_back(right);
  }
  return caller.page(
      {{"job", dbq::show_job(found.database, found.name)}, {"queues", found.queues}, {"rights", rights}});
}

Json results(Caller& caller) {
  const FoundJob found = find_job(caller, {"browse"});
  if (dbq::show_job(found.database, found.name)["keeps_results"] != true)
    throw Error(Reason::refused, "job " + found.name + " was loaded without --results");
  const std::int64_t from = std::max<std::int64_t>(0, caller.number("from").value_or(0));
  Json rows = Json::array();
  dbq::stream_results(found.database, found.name, {caller.text("outcome"), from, Paging().needed()},
                      [&](const dbq::JobResult& result) {
                        rows.push_back({{"record", result.record},
                                        {"outcome", result.outcome},
                                        {"reply", result.reply ? excerpt_of(*result.reply, listed_bytes) : Json()},
                                        {"error", result.error ? Json(*result.error) : Json()}});
                      });
  Json answer = Paging().cut(std::move(rows));
  answer["from"] = from;
  return caller.page(std::move(answer));
}

Json cancel_job(Caller& caller) {
  const FoundJob found = find_job(caller, {"chg", "get"});
  const auto withdrawn =
      dbq::cancel_job(found.database, found.name, std::chrono::seconds(10), caller.session.actor);
  return {{"withdrawn", withdrawn ? Json(*withdrawn) : Json()}};
}

}  // namespace

Calls job_calls() {
  return {{"jobs", jobs}, {"job", job}, {"results", results}, {"cancel_job", cancel_job}};
}

}  // namespace tpmon::console
