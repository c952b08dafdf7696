// put and pub.

#include <fmt/core.h>

#include <cstdlib>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "dbq/load/loader.hpp"
#include "monitor/cli/advice.hpp"
#include "monitor/cli/command.hpp"
#include "monitor/cli/context.hpp"
#include "monitor/cli/load_meter.hpp"
#include "monitor/cli/message_flags.hpp"
#include "monitor/cli/output.hpp"
#include "monitor/cli/over_channel.hpp"
#include "monitor/cli/tracing.hpp"

namespace tpmon::cli {
namespace {

void print_dry_run(const Json& report) {
  for (const Json& record : report["first_records"]) {
    for (const char* name : {"key", "dedup"}) {
      if (!record[name].is_null()) fmt::print("{}={} ", name, display(record[name]));
    }
    fmt::print("{}\n",
               record.contains("body") ? display(record["body"]) : "base64 " + display(record["body_base64"]));
  }
  if (report["records"] > report["first_records"].size()) fmt::print("...\n");
  if (!report["totals"].empty()) {
    fmt::print("\n");
    print_table(report["totals"], {{"TOTAL", "total"}, {"FIGURE", "figure"}, {"CHECKED", "checked"}});
  }
  fmt::print("\nThe input is sound, and has {}. None was put.\n", counted(report["records"], "record"));
}

void show_dry_run(const Context& context, dbq::Load request) try {
  constexpr std::size_t most_shown = 5;
  LoadMeter meter(request);
  dbq::RecordReader reader(request.path, request.format);
  reader.on_block = [&] { request.on_advance({.share_checked = reader.input().share_read()}); };
  const auto text = [](const std::string& value) { return value.empty() ? Json() : Json(value); };
  Json first = Json::array();
  const std::int64_t records = reader.check(request.skip, [&](const dbq::Record& record) {
    if (first.size() < most_shown)
      first.push_back(with_body({{"key", text(record.key)}, {"dedup", text(record.dedup)}}, record.body));
  });
  meter.wipe();
  const Json report{{"records", records}, {"totals", reader.totals()}, {"first_records", first}};
  context.json() ? print_json(report) : print_dry_run(report);
} catch (const Error& error) {
  throw Error(error.reason(), error.what(), hint_for(error, request.format));
}

dbq::Loaded load_locally(Context& context, const dbq::Load& request, dbq::LoadWatch& watch) {
  if (!request.target.is_topic) check_keys_given(context, request);
  OpenObject object(context, request.target);
  return dbq::load(*object.watching(dbq::database_sink(context.databases(), request), request), request, watch);
}

dbq::Loaded load_interruptibly(Context& context, const dbq::Load& request, bool remote, LoadMeter& meter) {
  const bool could_be_job = !remote && !request.target.is_topic;
  dbq::LoadWatch watch([&](const dbq::LoadFailure& failure) {
    const Error error = explain(failure, request, could_be_job);
    meter.wipe();
    print_error("tpmon", error.what(), error.hint());
    std::_Exit(error.reason() == Reason::partly_done ? 3 : 75);
  });
  try {
    return remote ? load_remotely(context, request, watch) : load_locally(context, request, watch);
  } catch (const dbq::LoadFailure& failure) {
    throw explain(failure, request, could_be_job);
  }
}

void load(Context& context, const dbq::Target& target, std::size_t file_operand) {
  const Arguments& arguments = context.arguments;
  const bool remote = is_remote(arguments);
  arguments.allow_one_of({"--job", "--skip"});
  for (const std::string flag : {"--again", "--results", "--then"}) {
    if (arguments.has(flag) && !arguments.has("--job")) throw Error(Reason::usage, flag + " needs --job");
  }
  dbq::Load request = described_load(arguments, target, file_operand);
  request.job = non_empty(arguments, "--job");
  request.again = arguments.has("--again");
  request.atomic = arguments.has("--atomic");
  request.who = context.actor().who;
  request.job_terms = {.keeps_results = arguments.has("--results"), .then_queue = non_empty(arguments, "--then")};
  request.job_terms = job_terms_of(request);
  if (arguments.has("--dry-run")) return show_dry_run(context, request);
  LoadMeter meter(request);
  const dbq::Loaded loaded = load_interruptibly(context, request, remote, meter);
  meter.wipe();
  if (context.json()) {
    return print_json(
        {{"submitted", loaded.submitted}, {"duplicate", loaded.duplicate}, {"skipped", loaded.skipped}});
  }
  std::string line = fmt::format("{} {} on {}", target.is_topic ? "Published" : "Put",
                                 counted(loaded.submitted, "message"), printable(target.name));
  if (request.timing.due) line += ", due at " + format_time(*request.timing.due);
  if (loaded.duplicate > 0) line += "; dropped " + counted(loaded.duplicate, "duplicate");
  if (loaded.skipped > 0)
    line += fmt::format("; skipped {}{}", loaded.skipped, request.job ? " that the job had already put" : "");
  fmt::print("{}.\n", line);
}

void put(Context& context) {
  const bool needs_no_target = context.arguments.has("--dry-run") && !context.optional_target();
  load(context, needs_no_target ? dbq::Target() : context.target(), 0);
}

void publish(Context& context) {
  load(context, {.name = context.arguments.operands()[0], .is_topic = true}, 1);
}

}  // namespace

Commands put_commands() {
  const auto and_loading = [](std::vector<Option> own) {
    own.insert(own.end(),
               {{"--dry-run", "", "check the input, show its first records and its totals, and put nothing"},
                {"--atomic", "", "one transaction for the whole input"},
                {"--wait", "SECONDS", "how long to wait for room; default 30"}});
    return and_message_options(own);
  };
  return {
      {"put", "[FILE]", "Put a file's records, or standard input's, on a queue",
       and_loading({queue_option,
                    group_option,
                    {"--job", "NAME", "restartable: a rerun neither repeats nor misses a record"},
                    {"--again", "", "load a file that another job has loaded"},
                    {"--results", "", "with --job, keep each record's outcome and reply for tpmon job results"},
                    {"--then", "QUEUE", "with --job, put one message there when the job has ended"},
                    no_key_option,
                    delay_option,
                    due_option}),
       put},
      {"pub", "TOPIC [FILE]", "Publish a file's records, or standard input's", and_loading({no_multicast_option}),
       publish},
  };
}

}  // namespace tpmon::cli
