#include "monitor/cli/over_channel.hpp"

#include <fmt/chrono.h>

#include <nlohmann/json.hpp>
#include <thread>

#include "base/amqp/mq_reason.hpp"
#include "base/properties.hpp"
#include "monitor/cli/output.hpp"
#include "services/client/core.hpp"

namespace tpmon::cli {
namespace {

using std::chrono::milliseconds;

constexpr std::int64_t per_commit = 500;

template <class Call>
auto as_command(Call call) {
  static const std::map<MqReason, Reason> reasons{
      {MqReason::topic_string_error, Reason::usage},          {MqReason::q_full, Reason::queue_full},
      {MqReason::put_inhibited, Reason::write_inhibited},     {MqReason::backed_out, Reason::unreachable},
      {MqReason::connection_broken, Reason::unreachable},     {MqReason::host_not_available, Reason::unreachable},
      {MqReason::channel_not_available, Reason::unreachable}, {MqReason::q_mgr_quiescing, Reason::unreachable},
      {MqReason::no_msg_available, Reason::not_yet}};
  try {
    return call();
  } catch (const Refused& refused) {
    const auto known = reasons.find(refused.code);
    throw Error(known == reasons.end() ? Reason::refused : known->second, refused.what());
  }
}

client::Core connect(const Context& context, std::int64_t prefetch = 1) {
  const Arguments& arguments = context.arguments;
  return as_command([&] {
    return client::Core(arguments.required("--url"), {.reconnect = arguments.duration("--reconnect"),
                                                      .multicast = !arguments.has("--no-multicast"),
                                                      .prefetch = static_cast<int>(prefetch),
                                                      .application = context.command,
                                                      .activity_trace = context.asks_for_trace()});
  });
}

client::Message message_for(const dbq::Record& record, const dbq::Load& request) {
  client::Message message{.body = record.body,
                          .key = record.key,
                          .dedup = record.dedup,
                          .correlation_id = request.correlation_id.value_or(""),
                          .reply_to = request.reply_to.value_or(""),
                          .expiry = request.timing.expiry.value_or(milliseconds(0))};
  for (const NamedValue& each : parse_properties(dbq::text_or_null(request.properties)))
    message.properties[each.name] = each.value;
  return message;
}

class ChannelSink : public dbq::Sink {
 public:
  ChannelSink(client::Core& client, const dbq::Load& request, dbq::LoadWatch& watch)
      : client_(client), request_(request), watch_(watch) {}

  std::int64_t send(std::span<const dbq::Record* const> records, std::int64_t /*first_number*/,
                    const std::function<void()>& /*meanwhile*/) override {
    for (const dbq::Record* record : records) {
      bytes_ += record->body.size() + 3 * request_.properties.size() + 1000;
      messages_.push_back(message_for(*record, request_));
    }
    if (bytes_ > 48 << 20) throw Error(Reason::refused, "the input is too large for one transaction of a channel");
    return std::ssize(records);
  }

  void commit(const std::function<void()>& committing) override {
    const dbq::Target& target = request_.target;
    as_command([&] {
      try {
        if (!target.is_topic) return client_.put(target.name, messages_, committing);
        if (client_.publish(target.name, messages_, request_.atomic, committing)) watch_.note_multicast();
      } catch (const Refused& failure) {
        // A smaller chunk will do.
        if (failure.code != MqReason::syncpoint_limit_reached || request_.atomic) throw;
        throw Error(Reason::queue_full, failure.what());
      }
    });
    roll_back();
  }

  void roll_back() override {
    messages_.clear();
    bytes_ = 0;
  }

 private:
  client::Core& client_;
  const dbq::Load& request_;
  dbq::LoadWatch& watch_;
  std::vector<client::Message> messages_;
  std::size_t bytes_ = 0;
};

void show(const client::Message& message, const dbq::Shown& shown) {
  const auto text = [](const std::string& value) { return value.empty() ? Json() : Json(value); };
  const std::time_t put_at = std::chrono::system_clock::to_time_t(message.put_at);
  shown({{"id", text(message.id)},
         {"topic", text(message.topic)},
         {"key", text(message.key)},
         {"dedup", text(message.dedup)},
         {"correlation_id", text(message.correlation_id)},
         {"reply_to", text(message.reply_to)},
         {"sender", text(message.sender)},
         {"put_at", text(put_at == 0 ? "" : fmt::format("{:%FT%T}+00:00", fmt::gmtime(put_at)))},
         {"attempt", message.attempt},
         {"properties", message.properties},
         {"priority", message.priority},
         {"ccsid", message.ccsid},
         {"encoding", message.encoding},
         {"format", text(message.format)},
         {"multicast", message.by_multicast}},
        message.body);
}

// Shows the message unless the rule keeps it out. Then it goes back, with any that was received after it.
bool show_or_give_back(client::ReceiverLink& receiver, const client::Message& message, bool is_last_wanted,
                       const dbq::Shown& shown, const dbq::LineRule* lines) {
  using Verdict = dbq::LineRule::Verdict;
  const Verdict verdict = lines == nullptr ? Verdict::print : lines->judge(dbq::has_line_end(message.body));
  try {
    if (verdict == Verdict::stop || (verdict == Verdict::print_if_alone && !is_last_wanted && receiver.get({}))) {
      receiver.give_back(verdict == Verdict::stop ? 1 : 2);
      return false;
    }
  } catch (const client::Loss&) {
    // The loss comes after this message.
    show(message, shown);
    throw;
  }
  show(message, shown);
  return true;
}

// Shows those that have come once the first has, and accepts them only when they are written out.
void take_some(client::ReceiverLink& receiver, milliseconds wait, std::int64_t& taken, std::int64_t most,
               const dbq::Shown& shown, const dbq::LineRule* lines) {
  bool stopped = false;
  for (const std::int64_t before = taken; taken < most && taken - before < per_commit; ++taken) {
    const auto message = receiver.get(taken == before ? wait : milliseconds(0));
    stopped = message && !show_or_give_back(receiver, *message, taken + 1 == most, shown, lines);
    if (!message || stopped) break;
  }
  flush_output();
  receiver.accept();
  if (stopped) lines->stop();
}

}  // namespace

dbq::Loaded load_remotely(const Context& context, const dbq::Load& request, dbq::LoadWatch& watch) {
  if (request.target.is_group && !request.format.has_key() && !request.atomic)
    throw Error(Reason::usage, "through a channel, a group needs a key or --atomic to keep the order");
  client::Core client = connect(context);
  ChannelSink sink(client, request, watch);
  const dbq::Loaded loaded = dbq::load(sink, request, watch);
  for (const auto deadline = std::chrono::steady_clock::now() + request.wait;;
       std::this_thread::sleep_for(milliseconds(200))) {
    try {
      client.flush();
      return loaded;
    } catch (const Refused& failure) {
      if (failure.code != MqReason::q_full || std::chrono::steady_clock::now() >= deadline)
        throw Error(Reason::partly_done,
                    std::string("some subscribers may lack some of the input: ") + failure.what());
    }
  }
}

void call_remotely(const Context& context, const dbq::Load& request,
                   const std::function<void(const CallOne&)>& make_calls) {
  client::Core client = connect(context);
  make_calls([&](const dbq::Record& record, const dbq::Shown& shown) {
    show(as_command([&] { return client.call(request.target.name, message_for(record, request), request.wait); }),
         shown);
  });
}

void get_remotely(const Context& context, const dbq::GetRequest& request, const dbq::Shown& shown) {
  const std::int64_t most = request.most.value_or(INT64_MAX);
  const client::Core client = connect(context, std::min(per_commit, most));
  const auto deadline = std::chrono::steady_clock::now() + request.wait;
  as_command([&] {
    const auto receiver = client.receive(request.queue);
    for (std::int64_t taken = 0, before = -1; taken > before && taken < most;) {
      before = taken;
      const auto left = std::chrono::ceil<milliseconds>(deadline - std::chrono::steady_clock::now());
      take_some(*receiver, taken > 0 && !request.most ? milliseconds(0) : left, taken, most, shown, request.lines);
    }
  });
}

bool listen_remotely(const Context& context, const Listening& listening, const dbq::Shown& shown,
                     const dbq::LineRule* lines) {
  const client::Core client = connect(context);
  return as_command([&] {
    const auto receiver = client.subscribe(listening.filter, listening.durable_name.value_or(""));
    listening.on_subscribed();
    bool whole = true;
    for (std::int64_t taken = 0, before = -1; taken < listening.most;) {
      const auto wait = listening.patience(std::exchange(before, taken) == taken);
      if (!wait) break;
      try {
        take_some(*receiver, *wait, taken, listening.most, shown, lines);
      } catch (const client::Loss& loss) {
        flush_output();
        print_error("tpmon", loss.what(), "");
        whole = false;
      } catch (const Refused& refused) {
        if (refused.code != MqReason::backed_out) throw;
        print_error("tpmon", refused.what(), "");
      }
    }
    return whole;
  });
}

void unsubscribe_remotely(const Context& context, const Listening& listening) {
  as_command(
      [&] { connect(context).subscribe(listening.filter, listening.durable_name.value_or(""))->unsubscribe(); });
}

}  // namespace tpmon::cli
