// get, browse and sub.

#include <fmt/core.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "base/standard_error.hpp"
#include "base/text.hpp"
#include "dbq/mq/topics.hpp"
#include "dbq/queue/getter.hpp"
#include "monitor/cli/command.hpp"
#include "monitor/cli/context.hpp"
#include "monitor/cli/message_flags.hpp"
#include "monitor/cli/output.hpp"
#include "monitor/cli/over_channel.hpp"
#include "monitor/cli/tracing.hpp"

namespace tpmon::cli {
namespace {

// A body to a line, or with --json an array of whole messages.
template <class Fetch>
void print_messages(const Context& context, Fetch fetch) {
  JsonArray array;
  dbq::LineRule lines;
  const dbq::Shown shown = [&](const Json& fields, std::string_view body) {
    if (context.json()) return array.add(with_body(fields, body));
    print_bytes(body);
    print_bytes("\n");
    lines.note_printed(body);
  };
  fetch(shown, context.json() ? nullptr : &lines);
  if (context.json()) array.close();
}

void get(Context& context) {
  const Arguments& arguments = context.arguments;
  arguments.allow_one_of({"--url", "--correlation-id"});
  print_messages(context, [&](const dbq::Shown& shown, const dbq::LineRule* lines) {
    dbq::GetRequest request{arguments.required("-q"),
                            arguments.integer("-n", 1),
                            non_empty(arguments, "--correlation-id"),
                            arguments.duration("--wait").value_or(std::chrono::seconds(0)),
                            [] {},
                            lines};
    if (is_remote(arguments)) return get_remotely(context, request, shown);
    OpenObject object(context, {request.queue});
    request.on_commit = [&] { object.committed(); };
    dbq::get(context.database_of({request.queue}), request, object.watching(shown, true), flush_output);
  });
}

void browse(Context& context) {
  const std::string queue = context.arguments.required("-q");
  const auto most = context.arguments.integer("-n", 1);
  print_messages(context, [&](const dbq::Shown& shown, const dbq::LineRule* lines) {
    // Only the administrator can write to the activity trace.
    if (context.databases().is_confined())
      return dbq::browse(context.database_of({queue}), queue, most, shown, lines);
    OpenObject object(context, {queue});
    dbq::browse(context.database_of({queue}), queue, most, object.watching(shown, false), lines);
  });
}

volatile std::sig_atomic_t interrupted = 0;

void listen_locally(Context& context, const Listening& listening, const dbq::Shown& shown,
                    const dbq::LineRule* lines) {
  dbq::Connection& connection = context.databases().manager();
  OpenObject object(context, {.name = listening.filter, .is_topic = true}, trace::Verb::sub);
  const dbq::OpenQueue queue =
      dbq::subscribe(connection, {.filter = listening.filter, .durable_name = listening.durable_name});
  listening.on_subscribed();
  for (std::int64_t taken = 0, before = -1; taken < listening.most;) {
    const auto wait = listening.patience(std::exchange(before, taken) == taken);
    if (!wait) break;
    dbq::get_once(connection,
                  {queue.name, listening.most - taken, std::nullopt, *wait, [&] { object.committed(); }, lines},
                  object.watching(shown, true), flush_output, taken);
  }
  if (!listening.durable_name) dbq::leave_temporary_queue(connection, queue.id);
}

void subscribe(Context& context) {
  using std::chrono::milliseconds;
  const Arguments& arguments = context.arguments;
  const bool remote = is_remote(arguments);
  Listening listening{arguments.operands()[0], non_empty(arguments, "--durable"),
                      arguments.integer("-n", 0).value_or(INT64_MAX)};
  if (arguments.has("--unsubscribe")) {
    if (!listening.durable_name) throw Error(Reason::usage, "--unsubscribe needs --durable");
    if (remote) return unsubscribe_remotely(context, listening);
    return dbq::unsubscribe(context.databases().manager(), {.durable_name = listening.durable_name});
  }
  const milliseconds wait = arguments.duration("--wait").value_or(std::chrono::years(100));
  std::chrono::steady_clock::time_point deadline;
  listening.on_subscribed = [&] {
    deadline = std::chrono::steady_clock::now() + wait;
    // A second signal ends it at once.
    struct sigaction once {};
    once.sa_handler = [](int) { interrupted = 1; };
    once.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
    for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &once, nullptr);
    print_stderr(fmt::format("Subscribed to {}.\n", printable(listening.filter)));
  };
  listening.patience = [&](bool found_none) {
    const auto left = std::chrono::ceil<milliseconds>(deadline - std::chrono::steady_clock::now());
    const bool over = interrupted != 0 || (left.count() <= 0 && (found_none || wait.count() > 0));
    return over ? std::nullopt : std::optional(std::clamp(left, milliseconds(0), milliseconds(250)));
  };
  print_messages(context, [&](const dbq::Shown& shown, const dbq::LineRule* lines) {
    if (!remote) return listen_locally(context, listening, shown, lines);
    if (!listen_remotely(context, listening, shown, lines)) context.status = 1;
  });
}

}  // namespace

Commands message_commands() {
  const Option most_option{"-n", "N", "at most this many messages"};
  return {
      {"sub",
       "TOPIC",
       "Print a topic's publications, a body to a line; + and # are wildcards",
       {most_option,
        {"--wait", "SECONDS", "stop after this long, or with 0 once nothing waits; by default, when interrupted"},
        {"--durable", "NAME", "make or resume a subscription that outlasts the command"},
        {"--unsubscribe", "", "end that subscription, and discard its messages"},
        url_option,
        reconnect_option,
        trace_option,
        no_multicast_option},
       subscribe},
      {"get",
       "",
       "Take a queue's messages, printing a body to a line",
       {queue_option,
        most_option,
        {"--wait", "SECONDS", "wait this long for the first message, or with -n for all"},
        {"--correlation-id", "ID", "only messages with this id"},
        url_option,
        reconnect_option,
        trace_option},
       get},
      {"browse",
       "",
       "Print a queue's messages without taking them",
       {queue_option, most_option, trace_option},
       for_roles_with("browse", browse)},
  };
}

}  // namespace tpmon::cli
