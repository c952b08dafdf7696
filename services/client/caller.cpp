#include "services/client/caller.hpp"

#include "base/amqp/addresses.hpp"
#include "base/values.hpp"

namespace tpmon::client {
namespace {

constexpr std::chrono::seconds inquiry_patience{5};

}  // namespace

ReceiverLink& Caller::replies() {
  return replies_ ? *replies_ : replies_.emplace(connection_, Source{.prefetch = 100, .is_for_replies = true});
}

std::optional<Message> Caller::await_reply(const Message& request, Clock::time_point deadline) {
  while (auto reply = replies().get(std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()))) {
    if (reply->correlation_id != request.correlation_id) continue;
    // A program that answers for itself need not give one.
    reply->properties.try_emplace("status", "ok");
    return reply;
  }
  return std::nullopt;
}

Message Caller::call(const std::string& queue, Message request, std::chrono::milliseconds timeout) {
  if (!request.reply_to.empty())
    throw Error(Reason::usage, "a call makes its own reply queue, and takes no reply_to");
  const Clock::time_point deadline =
      Clock::now() + std::min<std::chrono::milliseconds>(timeout, std::chrono::years(100));
  // An earlier call may have had the same id, and a late reply to that must not be taken for this one's.
  if (!request.correlation_id.empty()) replies_.reset();
  {
    const ReconnectingConnection::Lock lock = connection_->lock();
    if (request.correlation_id.empty()) request.correlation_id = connection_->unique_name();
    if (request.dedup.empty() && connection_->settings.reconnect.count() > 0)
      request.dedup = connection_->unique_name();
  }
  request.put_at = std::chrono::system_clock::now();
  // A lost connection takes the reply queue with it. The dedup id makes it safe to ask again.
  while (true) {
    try {
      request.reply_to = replies().name();
      while (replies().get({})) {
      }
      publisher_.send_one(queue, request, true);
      if (auto reply = await_reply(request, deadline)) return std::move(*reply);
      return reply_or_whereabouts(queue, request, timeout);
    } catch (const Loss&) {
      if (request.dedup.empty())
        throw Refused(MqReason::connection_broken, "the connection was lost, and the request may have run");
    } catch (const Refused& refused) {
      const bool queue_is_gone =
          refused.code == MqReason::unknown_object_name || refused.code == MqReason::not_authorized;
      if (!queue_is_gone || !replies_ || request.reply_to == replies().name()) throw;
    }
  }
}

// The reply may still come ahead of the answer to the inquiry.
Message Caller::reply_or_whereabouts(const std::string& queue, const Message& request,
                                     std::chrono::milliseconds timeout) {
  publisher_.send_one(inquiry_scheme + queue,
                      {.correlation_id = request.correlation_id, .reply_to = request.reply_to}, false);
  const auto answer = await_reply(request, Clock::now() + inquiry_patience);
  if (answer && answer->properties.at("status") != "unknown") return *answer;
  throw Refused(MqReason::no_msg_available,
                "no reply came in " + format_duration(timeout) + ": " +
                    (answer ? answer->body : "the queue manager does not say where the request is"));
}

}  // namespace tpmon::client
