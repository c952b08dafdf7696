#include "monitor/gateway/clients/put_link.hpp"

#include <nlohmann/json.hpp>

#include "base/amqp/addresses.hpp"
#include "base/log.hpp"
#include "dbq/mq/topics.hpp"
#include "monitor/admin/command_server.hpp"
#include "monitor/gateway/clients/client.hpp"
#include "monitor/gateway/limits.hpp"
#include "monitor/gateway/message.hpp"

namespace tpmon::gateway {

namespace {

// Keeps what the trace needs of a put until its outcome is known.
std::function<void(const std::optional<Refusal>&)> put_tracer(trace::Activity& activity, const dbq::Sent& sent) {
  if (!activity.on()) return [](const std::optional<Refusal>&) {};
  return [&activity, length = sent.body.size(), kept = activity.wants_contents() ? sent : dbq::Sent{sent.address}](
             const std::optional<Refusal>& refusal) {
    activity.note(trace::Verb::put, kept.address, refusal, traced(kept, {.length = length}));
  };
}

}  // namespace

void IncomingLink::start() {
  accept();
  pn_link_flow(native_, limits::sender_credit);
}

// Returns whether the client is still there.
bool IncomingLink::gather(pn_delivery_t* delivery) {
  const std::size_t arrived = pn_delivery_pending(delivery);
  const std::size_t before = gathered_.size();
  gathered_.resize(before + arrived);
  pn_link_recv(native_, gathered_.data() + before, arrived);
  length_ += arrived;
  if (stage_ == Stage::open && length_ <= longest_body_ + limits::bytes_beside_a_body) return client_.hold(arrived);
  client_.release(before);
  std::string().swap(gathered_);
  return true;
}

void IncomingLink::on_delivery(pn_delivery_t* /*delivery*/) {
  while (pn_delivery_t* delivery = pn_link_current(native_)) {
    if (stage_ != Stage::ended && pn_link_credit(native_) <= 0)
      return client_.expel({MqReason::connection_broken, "it sent a message with no credit"},
                           "amqp:link:transfer-limit-exceeded");
    const bool aborted = pn_delivery_aborted(delivery);
    if (!aborted && (!gather(delivery) || pn_delivery_partial(delivery))) return;
    const std::string bytes = std::exchange(gathered_, {});
    const std::size_t length = std::exchange(length_, 0);
    client_.release(bytes.size());
    pn_link_advance(native_);
    if (aborted || stage_ != Stage::open) {
      pn_delivery_settle(delivery);
      return_credit();
    } else {
      on_message(delivery, bytes, length == bytes.size() ? std::nullopt : check_length(length));
    }
  }
}

void IncomingLink::answer(pn_delivery_t* delivery, const std::optional<Refusal>& refusal, std::uint64_t state) {
  // Its connection is ending, and no answer would be true.
  if (is_unknown(refusal)) return;
  const bool unheard = pn_delivery_settled(delivery);
  if (refusal) set_condition(pn_disposition_condition(pn_delivery_local(delivery)), *refusal);
  pn_delivery_update(delivery, refusal ? PN_REJECTED : state);
  pn_delivery_settle(delivery);
  if (refusal && unheard) refuse(*refusal);
  return_credit();
}

// In lots, since a flow frame beside each answer would slow a sender that waits for each.
void IncomingLink::return_credit() {
  if (++credit_owed_ >= limits::sender_credit / 10 && stage_ == Stage::open)
    pn_link_flow(native_, std::exchange(credit_owed_, 0));
}

void IncomingLink::on_end(const Ending& /*ending*/) {
  client_.release(std::exchange(gathered_, {}).size());
}

void PutLink::attach() {
  pn_terminus_t* target = pn_link_remote_target(native_);
  if (topic_ = topic_of(target); topic_) {
    if (pn_terminus_is_dynamic(target)) return open_temporary_topic([this](const Queues&) { start(); });
    const auto check = [user = client_.seat().user, topic = *topic_](dbq::Connection& connection) {
      dbq::check_publisher(connection, user, topic);
      return Queues{};
    };
    return open_topic(check, false, [this](const Queues&) { start(); });
  }
  if (pn_terminus_get_address(target) == nullptr && !pn_terminus_is_dynamic(target)) return start();
  open(target, "put", [this](const Queues& queues) {
    for (const dbq::OpenQueue& queue : queues) queues_.push_back(queue.name);
    start();
  });
}

void PutLink::on_message(pn_delivery_t* delivery, std::string_view bytes, const std::optional<Refusal>& too_long) {
  std::optional<Refusal> refusal = too_long;
  dbq::Sent sent;
  try {
    if (!refusal) sent = decode_message(bytes);
  } catch (const Error& error) {
    refusal = {MqReason::md_error, error.what()};
  }
  if (!address_.empty()) sent.address = address_;
  if (topic_) sent.address = topic_scheme + *topic_;
  if (const auto counted = client_.publications.find(sent.address); counted != client_.publications.end())
    ++counted->second;
  ++received_;
  if (!refusal) refusal = check_length(sent.body.size());
  if (!refusal && sent.address.empty())
    refusal = {MqReason::unknown_object_name, "neither the link nor the message has an address"};
  if (client_.gateway.quiescing) refusal = {MqReason::q_mgr_quiescing, "the monitor is ending"};
  ++client_.messages;

  const std::optional<std::string> transaction = transaction_of(delivery);
  if (!transaction && !refusal) return put(delivery, std::move(sent));
  const auto trace = put_tracer(client_.activity(), sent);
  if (!transaction) {
    trace(refusal);
    return answer(delivery, refusal);
  }
  refusal = client_.transactions.put(*transaction, std::move(sent), refusal);
  trace(refusal);
  // Only within the transaction, whose commit is what accepts it.
  if (!refusal)
    pn_data_fill(pn_disposition_data(pn_delivery_local(delivery)), "[zDL[]]", transaction->size(),
                 transaction->data(), PN_ACCEPTED);
  answer(delivery, refusal, transactional_state);
}

void PutLink::put(pn_delivery_t* delivery, dbq::Sent sent) {
  Work work{.is_for_one_queue = queues_.size() == 1};
  work.done = [weak = weak_from_this(), this, &client = client_, delivery,
               trace = put_tracer(client_.activity(), sent),
               is_command = sent.address == dbq::command_queue](const Work& ended) {
    const std::optional<Refusal>& refusal = ended.refusal;
    trace(refusal);
    if (is_command) client.gateway.commands_wait();
    if (refusal && refusal->reason == MqReason::not_authorized) {
      client.gateway.refusals.log_lack_of_authority("a message from " + client.seat().applicant.describe(),
                                                    refusal->text);
    }
    if (!weak.expired()) answer(delivery, refusal);
  };
  work.puts.push_back(std::move(sent));
  client_.commit(std::move(work));
}

void PutLink::report(Json& links) const {
  if (stage_ != Stage::open) return;
  if (topic_) links.push_back({{"TOPICSTR", *topic_}, {"NUMPUBS", received_}, {"MCAST", "NO"}});
  for (const std::string& queue : queues_)
    links.push_back({{"QUEUE", queue},
                     {"INPUT", "NO"},
                     {"OUTPUT", "YES"},
                     {"BROWSE", "NO"},
                     {"UNSETTLED", pn_link_unsettled(native_)}});
}

}  // namespace tpmon::gateway
