// tpmon call.

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "base/values.hpp"
#include "dbq/mq/local_caller.hpp"
#include "monitor/cli/advice.hpp"
#include "monitor/cli/command.hpp"
#include "monitor/cli/message_flags.hpp"
#include "monitor/cli/output.hpp"
#include "monitor/cli/over_channel.hpp"
#include "monitor/cli/tracing.hpp"

namespace tpmon::cli {
namespace {

struct Upshot {
  int status = 0;
  std::string words;  // Empty for a plain success.
};

Upshot upshot_of_duplicate(const std::string& first) {
  const std::string repeat = "duplicate: the request was not run again, and the first with its id ";
  if (first == "ok") return {0, repeat + "succeeded"};
  if (first == "rejected") return {1, repeat + "was rejected"};
  if (first == "failed") return {1, repeat + "failed"};
  if (first == "waiting") return {75, repeat + "is still waiting"};
  return {3, repeat + "was put, but its outcome is not known here"};
}

Upshot upshot_of(const Json& properties, std::string_view body) {
  const auto text = [&](const char* name) { return properties.contains(name) ? display(properties[name]) : ""; };
  const std::string status = text("status");
  if (status == "duplicate") return upshot_of_duplicate(text("first"));
  if (status.empty() || status == "ok")
    return text("undelivered").empty() ? Upshot{} : Upshot{3, "it succeeded, but " + text("undelivered")};
  const Json reply = Json::parse(body, nullptr, false);
  return {1, status + (reply.is_object() && reply.contains("error") ? ": " + display(reply["error"]) : "")};
}

class CallSeries {
 public:
  CallSeries(Context& context, const dbq::Load& request)
      : context_(context), request_(request), reader_(request.path, request.format) {}

  void run(const CallOne& call_one) {
    try {
      if (reader_.wants_check()) reader_.check(request_.skip);
      done_ = reader_.skip(request_.skip);
      const dbq::Record* record = reader_.next();
      if (record == nullptr && request_.skip == 0)
        throw Error(Reason::usage, "the input has no request", "With --whole, an empty input is one.");
      for (; record != nullptr; record = reader_.next()) {
        is_in_doubt_ = record->dedup.empty();
        call_one(*record, [this](const Json& fields, std::string_view body) { report(fields, body); });
        is_in_doubt_ = false;
      }
    } catch (const Error& error) {
      if (context_.json() && done_ > request_.skip) replies_.close();
      throw explained(error);
    }
    if (context_.json()) replies_.close();
  }

 private:
  void report(const Json& fields, std::string_view body) {
    const Json& properties = fields["properties"];
    const Upshot upshot = upshot_of(properties, body);
    if (context_.json()) {
      Json reply{{"status", properties.value("status", Json("ok"))}};
      reply.update(fields);
      replies_.add(with_body(reply, body));
    } else {
      print_bytes(body);
      print_bytes("\n");
    }
    flush_output();
    ++done_;
    if (!upshot.words.empty())
      print_error("tpmon", (done_ > 1 ? fmt::format("request {}: ", done_) : "") + upshot.words, "");
    if (context_.status == 0 || upshot.status == 1) context_.status = upshot.status;
  }

  // A rerun is safe only if no request could then run twice.
  [[nodiscard]] Error explained(const Error& error) const {
    const bool may_run = error.reason() == Reason::not_yet || error.reason() == Reason::unreachable;
    std::string hint =
        !may_run ? hint_for(error, request_.format)
        : is_in_doubt_
            ? "It may still run, and a second call would then run it twice. With --dedup, a call can be repeated."
            : "It may still run. Call again with the same dedup id to learn its outcome.";
    const bool has_answered = done_ > request_.skip;
    if (has_answered)
      hint += fmt::format("{}The first {} had their replies; --skip {} passes over them.", hint.empty() ? "" : "\n",
                          done_, done_);
    const bool repeats = (may_run && is_in_doubt_) || (has_answered && !request_.format.has_dedup());
    return {repeats ? Reason::partly_done : error.reason(), error.what(), hint, error.sqlstate()};
  }

  Context& context_;
  const dbq::Load& request_;
  dbq::RecordReader reader_;
  JsonArray replies_;
  std::int64_t done_ = 0;
  bool is_in_doubt_ = false;
};

void call_locally(Context& context, const dbq::Load& request, CallSeries& series) {
  check_keys_given(context, request);
  OpenObject object(context, request.target);
  dbq::LocalCaller caller(context.database_of(request.target), request.target, request.reply_to);
  series.run([&](const dbq::Record& record, const dbq::Shown& shown) {
    const dbq::Message message{.body = record.body,
                               .key = dbq::text_or_null(record.key),
                               .dedup = dbq::text_or_null(record.dedup),
                               .correlation_id = request.correlation_id ? request.correlation_id->c_str() : nullptr,
                               .properties = dbq::text_or_null(request.properties)};
    const std::string id = caller.send(message, request.timing);
    context.activity().note(trace::Verb::put, request.target.name, {}, trace::TracedMessage::of(message));
    std::optional<std::pair<Json, std::string>> reply;
    const dbq::Shown keep = [&](const Json& fields, std::string_view body) { reply.emplace(fields, body); };
    caller.await_reply(id, request.wait, keep);
    // In this order, so that a request which has just been served is not reported as taken and unanswered.
    const std::string place = reply ? "" : caller.whereabouts(id);
    if (!reply) caller.await_reply(id, {}, keep);
    if (!reply)
      throw Error(Reason::not_yet, fmt::format("no reply came in {}: {}", format_duration(request.wait), place));
    shown(reply->first, reply->second);
  });
}

void call(Context& context) {
  const dbq::Load request = described_load(context.arguments, context.target(), 0);
  context.arguments.allow_one_of({"--url", "--reply-to"});
  CallSeries series(context, request);
  if (!is_remote(context.arguments)) return call_locally(context, request, series);
  call_remotely(context, request, [&](const CallOne& call_one) { series.run(call_one); });
}

}  // namespace

Commands call_commands() {
  return {{"call", "[FILE]", "Send each record as a request, and print its reply",
           and_message_options({queue_option,
                                group_option,
                                {"--wait", "SECONDS", "how long to wait for each reply; default 30"},
                                no_key_option,
                                delay_option,
                                due_option}),
           call}};
}

}  // namespace tpmon::cli
