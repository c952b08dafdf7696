// tpmon amqsact.

#include <fmt/chrono.h>

#include <boost/algorithm/hex.hpp>
#include <nlohmann/json.hpp>

#include "dbq/queue/getter.hpp"
#include "definitions/mqsc/command.hpp"
#include "definitions/pcf/message.hpp"
#include "definitions/pcf/records.hpp"
#include "monitor/cli/command.hpp"
#include "monitor/cli/context.hpp"
#include "monitor/cli/output.hpp"

namespace tpmon::cli {
namespace {

const std::string rule = std::string(77, '=') + "\n";

std::string hex_dump(const std::string& hex, const char* indent) {
  const std::string bytes = boost::algorithm::unhex(hex);
  std::string dump;
  for (std::size_t at = 0; at < bytes.size(); at += 16) {
    std::string digits;
    for (std::size_t pair = at; pair < std::min(at + 16, bytes.size()); pair += 2)
      digits += hex.substr(2 * pair, 4) + " ";
    std::string letters = bytes.substr(at, 16);
    std::ranges::replace_if(
        letters, [](char letter) { return letter < ' ' || letter > '~'; }, '.');
    dump += fmt::format("{}{:08X}:  {:<40} '{:<16}'\n", indent, at, digits, letters);
  }
  return dump;
}

std::string local_time(std::time_t time) {
  return fmt::format("{:%F %T}", fmt::localtime(time));
}

std::time_t time_of(const Json& operation) {
  return operation.at("HighResTime").get<std::int64_t>() / 1'000'000;
}

std::string heading(const Json& record) {
  std::string text = "MonitoringType: MQI Activity Trace\nCorrel_id:\n" + hex_dump(record.at("ConnectionId"), "");
  const auto add = [&](const char* label, const Json& value) {
    text += fmt::format(value.is_string() ? fmt::runtime("{}: '{}'\n") : fmt::runtime("{}: {}\n"), label,
                        display(value));
  };
  const std::string start = local_time(time_of(record.at("Operations").at(0)));
  const std::string end = local_time(time_of(record.at("Operations").back()));
  add("QueueManager", record.at("QueueManager"));
  add("Host Name", record.at("HostName"));
  add("IntervalStartDate", start.substr(0, 10));
  add("IntervalStartTime", start.substr(11));
  add("IntervalEndDate", end.substr(0, 10));
  add("IntervalEndTime", end.substr(11));
  add("CommandLevel", 710);
  add("SeqNumber", record.at("SeqNumber"));
  add("ApplicationName", record.value("ApplName", ""));
  text += "Application Type: " + display(record.at("ApplType")) + "\n";
  add("ApplicationPid", record.at("ProcessId"));
  add("UserId", record.at("UserIdentifier"));
  text += fmt::format("API Caller Type: {}\nAPI Environment: {}\n",
                      record.at("ApplClass") == "USER" ? "MQXACT_EXTERNAL" : "MQXACT_INTERNAL",
                      record.at("ApplClass") == "MCA"  ? "MQXE_MCA"
                      : record.contains("ChannelName") ? "MQXE_MCA_SVRCONN"
                                                       : "MQXE_OTHER");
  if (record.contains("ChannelName")) add("Channel Name", record["ChannelName"]);
  if (record.contains("ConnectionName")) add("ConnName", record["ConnectionName"]);
  add("Application Function", record.value("ApplFunction", ""));
  text += "Appl Function Type: MQFUN_TYPE_UNKNOWN\n";
  add("Trace Detail Level", record.at("TraceDetail"));
  add("Trace Data Length", record.at("TraceDataLength"));
  add("Pointer size", sizeof(void*));
  return text + "Platform: MQPL_UNIX\n";
}

std::string operation_lines(Json operation, bool verbose) {
  std::string text =
      fmt::format("{:03} {} {:<11} {:<12} {:04} {}\n", operation.at("ThreadId").get<int>(),
                  local_time(time_of(operation)), display(operation.at("OperationId")),
                  operation.at("CompCode") == 0 ? "MQCC_OK" : "MQCC_FAILED", operation.at("Reason").get<int>(),
                  operation.contains("Hobj")
                      ? fmt::format("{} ({})", display(operation["Hobj"]), display(operation.at("ObjectName")))
                      : "-");
  for (const char* shown : {"ThreadId", "HighResTime", "OperationId", "CompCode", "Reason", "Hobj", "ObjectName"})
    operation.erase(shown);
  for (const auto& [name, value] : operation.items()) {
    if (!verbose && name != "Error") continue;
    text += name == "MessageData" ? "    MessageData:\n" + hex_dump(value, "    ")
                                  : fmt::format("    {}: {}\n", name, display(value));
  }
  return text;
}

bool is_event(const Json& record) {
  return record.contains("ReasonQualifier");
}

std::string report_of(const Json& record, bool verbose) {
  if (is_event(record)) {
    std::string text = "MonitoringType: Channel Event\n";
    for (const auto& [name, value] : record.items()) text += fmt::format("{}: {}\n", display(name), display(value));
    return text + rule + "\n";
  }
  std::string text =
      heading(record) + rule + "Tid Date       Time     Operation   CompCode     MQRC HObj (ObjName)\n";
  for (const Json& operation : record.at("Operations")) text += operation_lines(operation, verbose);
  return text + rule + "\n";
}

// As local_time() writes it, or as much of its start as is given. MQ's form has dots in the time.
std::optional<std::string> time_flag(const Context& context, const char* flag) {
  std::optional<std::string> text = context.arguments.text(flag);
  if (!text) return std::nullopt;
  std::ranges::replace(*text, '.', ':');
  std::string shape = *text;
  std::ranges::replace_if(
      shape, [](char letter) { return letter >= '0' && letter <= '9'; }, '0');
  if (shape != "0000-00-00" && shape != "0000-00-00 00:00" && shape != "0000-00-00 00:00:00")
    throw Error(Reason::usage, std::string(flag) + " takes a local time such as '2026-01-31 23.59.59'");
  return text;
}

void amqsact(Context& context) {
  const Arguments& arguments = context.arguments;
  const std::string queue = arguments.text("-q").value_or(trace::trace_queue);
  const auto application = arguments.text("-a");
  const auto channel = arguments.text("-c");
  const auto from = time_flag(context, "-s");
  const auto until = time_flag(context, "-e");
  // What a filter passes over must not be lost.
  const bool filters = application || channel || from || until;
  const bool browses = filters || arguments.has("-b");
  if (browses && arguments.has("-w"))
    throw Error(Reason::usage, "-w takes records, so it goes with none of -b, -a, -c, -s and -e");
  const auto most = arguments.integer("-d", 1);
  const auto wanted = [&](const Json& record) {
    if (is_event(record) && (from || until))
      throw Error(Reason::usage, "-s and -e choose trace records, and the queue holds events");
    return (!application || mqsc::fits(*application, record.value("ApplName", ""))) &&
           (!channel ||
            (record.contains("ChannelName") && mqsc::fits(*channel, record.value("ChannelName", "")))) &&
           (!from || local_time(time_of(record.at("Operations").back())) >= *from) &&
           (!until || local_time(time_of(record.at("Operations").at(0))).substr(0, until->size()) <= *until);
  };

  context.queue_manager(arguments.text("-m"));
  JsonArray array;
  std::int64_t count = 0;
  const dbq::Shown shown = [&](const Json& fields, std::string_view body) {
    Json record;
    std::string report;
    try {
      // The depth of a record is three.
      record = pcf::is_pcf(body)
                   ? pcf::decode_record(body)
                   : Json::parse(body, [](int depth, Json::parse_event_t, Json&) { return depth < 4; });
      report = report_of(record, arguments.has("-v"));
    } catch (const std::exception&) {
      throw Error(Reason::refused,
                  fmt::format("message {} of {} is not an activity trace record", display(fields["seq"]), queue),
                  "It stays on the queue, with any just before it. tpmon browse shows it, and tpmon get takes it.");
    }
    if (!wanted(record) || count == most) return;
    ++count;
    context.json() ? array.add(record) : print_bytes(report);
  };
  dbq::Connection& database = context.database_of({queue});
  if (browses) {
    dbq::browse(database, queue, filters ? std::nullopt : most, shown);
  } else {
    const auto wait = arguments.duration("-w").value_or(std::chrono::seconds(0));
    dbq::get(database, {queue, most.value_or(INT64_MAX), std::nullopt, wait}, shown, flush_output);
  }
  context.json() ? array.close() : fmt::print("{} Records Processed.\n", count);
}

}  // namespace

Commands activity_commands() {
  return {{"amqsact",
           "",
           "Take the activity trace's records, and print them",
           {{"-m", "QMGR", "the queue manager's name, as a check"},
            {"-q", "QUEUE", "in place of SYSTEM.ADMIN.TRACE.ACTIVITY.QUEUE; it may hold channel events"},
            {"-b", "", "leave the records on the queue, as -a, -c, -s and -e also do"},
            {"-v", "", "every field of each operation"},
            {"-d", "N", "at most this many records"},
            {"-w", "SECONDS", "go on taking records for this long"},
            {"-a", "NAME", "only this application's; it may end in *"},
            {"-c", "CHANNEL", "only this channel's; it may end in *"},
            {"-s", "TIME", "from this local time, such as '2026-01-31 23.59.59'"},
            {"-e", "TIME", "up to this one"}},
           amqsact}};
}

}  // namespace tpmon::cli
