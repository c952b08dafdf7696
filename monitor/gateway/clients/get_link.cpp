#include "monitor/gateway/clients/get_link.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "monitor/gateway/clients/client.hpp"
#include "monitor/gateway/clients/outcome.hpp"
#include "monitor/gateway/limits.hpp"
#include "monitor/gateway/message.hpp"

namespace tpmon::gateway {
namespace {

using Kind = Settlement::Kind;

void trace_get(trace::Activity& activity, const std::string& queue, const Parcel& parcel,
               const std::optional<Refusal>& refusal) {
  if (!activity.on()) return;
  dbq::Sent contents;
  try {
    if (activity.wants_contents()) contents = decode_message(parcel.encoded);
  } catch (const Error&) {
    // What a client may be sent is more than what it may send. The numbers are still worth having.
  }
  activity.note(trace::Verb::get, queue, refusal,
                traced(contents, {parcel.id, parcel.seq, parcel.body_bytes, parcel.rollbacks}));
}

void trace_settlement(trace::Activity& activity, const std::string& queue, const Settlement& settlement) {
  if (settlement.kind == Kind::accepted)
    return activity.note(trace::Verb::cmit, queue, {}, {.seq = settlement.seq});
  activity.note_rollback(queue, settlement.error, settlement.seq);
}

}  // namespace

void GetLink::attach() {
  pn_terminus_t* source = pn_link_remote_source(native_);
  Filters filters;
  try {
    filters = filters_of(source);
  } catch (const Refused& refused) {
    return refuse({refused.code, refused.text()});
  }
  client_.note_receiver();
  if (looks_up(native_)) return look_up();
  if (topic_ = topic_of(source); topic_) return subscribe(filters);
  // Clients ask a topic for copies too, which is what any subscription gets.
  browsing_ = pn_terminus_get_distribution_mode(source) == PN_DIST_MODE_COPY;
  open(source, access(), [this, filters](const Queues& queues) { start(queues, filters.selector); });
}

void GetLink::subscribe(const Filters& filters) {
  const auto begin = [this, filters](const Queues&) {
    subscriber_ = subscriber_of(native_, *topic_, filters, client_.container());
    subscriber_.user = client_.seat().user;
    if (is_temporary_topic(*topic_) && (subscriber_.durable_name || !client_.temporary_topics.contains(*topic_)))
      return refuse({MqReason::object_in_use,
                     "only the connection that made a temporary topic may subscribe to it, and not durably"});
    open_subscription();
  };
  pn_terminus_is_dynamic(pn_link_remote_source(native_)) ? open_temporary_topic(begin) : begin({});
}

void GetLink::open_subscription() {
  subscriber_.gateway = client_.gateway.monitor;
  shares_queue_ = subscriber_.shared_name.has_value();
  if (subscriber_.durable_name) {
    // Never from under another receiver.
    subscriber_.replaces = subscriber_.replaces && !client_.gateway.subscribers.contains(*subscriber_.durable_name);
    client_.gateway.subscribers.insert(*subscriber_.durable_name);
    is_subscriber_ = true;
  }
  open_topic([subscriber = subscriber_](
                 dbq::Connection& connection) { return Queues{dbq::subscribe(connection, subscriber)}; },
             !subscriber_.durable_name, [this](const Queues& queues) { start(queues, {}); });
}

void GetLink::look_up() {
  const auto found =
      std::make_shared<dbq::Subscriber>(looked_up(native_, client_.seat().user, client_.container()));
  const auto find = [found](dbq::Connection& connection) {
    dbq::look_up_subscription(connection, *found);
    return Queues{};
  };
  open_topic(find, false, [this, found](const Queues&) {
    topic_ = found->filter;
    subscriber_ = *found;
    accept();
    describe_source(pn_link_source(native_), subscriber_);
    subscriber_.selector = {};
    only_looked_up_ = true;
    on_flow();
  });
}

// Closing any other link only leaves its subscription, since some clients close every link.
void GetLink::on_close() {
  if (!only_looked_up_ || pn_condition_is_set(pn_link_remote_condition(native_))) return;
  if (client_.gateway.subscribers.contains(*subscriber_.durable_name))
    return set_condition(pn_link_condition(native_),
                         {MqReason::object_in_use, "the subscription has a receiver, so it stays"});
  client_.call(
      {[subscriber = subscriber_](dbq::Connection& connection) { dbq::unsubscribe(connection, subscriber); },
       [weak = weak_from_this(), this](const std::optional<Error>& failure) {
         if (failure && !weak.expired()) set_condition(pn_link_condition(native_), refusal_for(*failure));
       },
       true});
}

std::optional<Refusal> GetLink::check_queue(const dbq::OpenQueue& queue, bool selects) const {
  if (dbq::is_temporary(queue.id) && !client_.temporary_queues.contains(queue.id))
    return {{MqReason::object_in_use, fmt::format("queue {} is another connection's temporary queue", queue.name)}};
  if (queue.exclusive && client_.gateway.distributors.has_receivers(queue.id))
    return {{MqReason::object_in_use,
             fmt::format("queue {} is NOSHARE or DEFSOPT(EXCL), and has its receiver", queue.name)}};
  return queue.by_key && selects ? std::optional(selection_by_key(queue.name)) : std::nullopt;
}

void GetLink::start(const Queues& queues, const selector::Selector& selector) {
  for (const dbq::OpenQueue& queue : browsing_ ? Queues{} : queues) {
    if (const auto refusal = check_queue(queue, !selector.empty())) return refuse(*refusal);
  }
  if (!browsing_ && std::ranges::none_of(queues, [](const dbq::OpenQueue& each) { return each.paused.empty(); }))
    return refuse(
        {MqReason::get_inhibited, fmt::format("queue {} is read-stopped: {}", queues[0].name, queues[0].paused)});
  for (const dbq::OpenQueue& queue : queues)
    distributors_
        .emplace_back(client_.gateway.distributors.find(client_.gateway.feeds, {queue, browsing_, selector}))
        ->add(*this);
  if (stage_ == Stage::attaching) accept();
  on_flow();
}

// What it has put back comes ahead of later messages, and a drain must see all that its outcomes set free.
bool GetLink::awaits_own_outcomes() const {
  return returns_uncommitted_ > 0 || (outcomes_uncommitted_ > 0 && !undrained_.empty());
}

int GetLink::credit() const {
  if (stage_ != Stage::open || !client_.is_serving() || awaits_own_outcomes()) return 0;
  return std::max(0, std::min(transfers_.credit(),
                              static_cast<int>(limits::unsettled_on_a_link) - static_cast<int>(unsettled_.size())));
}

bool GetLink::has_room() const {
  const bool room = transfers_.has_room();
  was_stuck_ = was_stuck_ || !room;
  return room;
}

// A distributor may end the link, which empties the list.
void GetLink::pump(bool afresh) {
  for (const auto& distributor : std::vector(distributors_)) distributor->pump(afresh);
}

void GetLink::on_flow() {
  if (stage_ != Stage::open) return;
  if (only_looked_up_ && pn_link_credit(native_) > 0) {
    only_looked_up_ = false;
    return open_subscription();
  }
  const bool draining = pn_link_get_drain(native_);
  const bool begins = draining && undrained_.empty() && !drain_owed_ && transfers_.credit() > 0;
  if (!draining || transfers_.credit() <= 0) undrained_.clear();
  drain_owed_ = drain_owed_ && draining;
  for (const auto& distributor : distributors_) {
    if (begins) undrained_.insert(distributor.get());
  }
  pump(begins);
}

void GetLink::on_written() {
  transfers_.note_written();
  finish_drain();
  if (std::exchange(was_stuck_, false)) pump();
}

void GetLink::deliver(const std::shared_ptr<Distributor>& from, const Parcel& parcel) {
  std::optional<Refusal> refusal = check_length(parcel.body_bytes);
  if (const std::uint64_t most = pn_link_remote_max_message_size(native_); most > 0 && parcel.encoded.size() > most)
    refusal = {MqReason::msg_too_big_for_channel,
               fmt::format("a message is longer than the link's max-message-size of {}", most)};
  trace_get(client_.activity(), from->queue().name, parcel, refusal);
  if (refusal) {
    if (!browsing_) settle(from->settlement(parcel.seq, Kind::failed, refusal->text));
    return refuse(*refusal);
  }
  transfers_.add(from, parcel);
  if (transfers_.credit() <= 0) undrained_.clear();
  client_.wake();
}

void GetLink::on_sent(pn_delivery_t* delivery, Held held) {
  if (delivery == nullptr) return held.from->settled(held.seq, false);
  ++client_.messages;
  if (pn_link_remote_snd_settle_mode(native_) == PN_SND_SETTLED) {
    pn_delivery_settle(delivery);
    if (!browsing_)
      settle(held.from->settlement(held.seq, stage_ == Stage::open ? Kind::accepted : Kind::released));
    return;
  }
  unsettled_.emplace(delivery, std::move(held));
  // A long message may be refused before it has all been sent.
  if (pn_delivery_updated(delivery)) on_delivery(delivery);
}

void GetLink::dry(const Distributor& distributor) {
  undrained_.erase(&distributor);
  drain_owed_ = undrained_.empty();
  finish_drain();
}

// Proton would never send the answer while deliveries wait for the session's window.
void GetLink::finish_drain() {
  if (!drain_owed_ || !transfers_.is_idle()) return;
  drain_owed_ = false;
  pn_link_drained(native_);
  client_.wake();
}

void GetLink::on_delivery(pn_delivery_t* delivery) {
  if (pn_delivery_get_context(delivery) != native_)
    return client_.expel({MqReason::connection_broken, "it sent a message on a link that is for receiving"},
                         "amqp:not-allowed");
  const auto known = unsettled_.find(delivery);
  auto outcome = known == unsettled_.end() ? std::nullopt : outcome_of(delivery);
  if (!outcome) return;
  const bool was_full = unsettled_.size() >= limits::unsettled_on_a_link;
  const Held held = std::move(unsettled_.extract(known).mapped());
  Settlement settlement = held.from->settlement(held.seq, outcome->kind, std::move(outcome->error));
  settlement.annotations = std::move(outcome->annotations);
  const std::optional<std::string> transaction = transaction_of(delivery);
  // A receiver that has not settled waits to hear that the outcome is committed.
  const bool confirms = !browsing_ && !transaction && !pn_delivery_settled(delivery);
  if (!confirms) pn_delivery_settle(delivery);
  if (!browsing_ && transaction) {
    client_.transactions.settle(*transaction, std::move(settlement));
  } else if (!browsing_) {
    trace_settlement(client_.activity(), held.from->queue().name, settlement);
    settle(std::move(settlement), confirms ? delivery : nullptr);
  }
  if (was_full) pump();
}

void GetLink::settle(Settlement settlement, pn_delivery_t* to_confirm) {
  const int returns = settlement.kind == Kind::released || settlement.kind == Kind::failed ? 1 : 0;
  ++outcomes_uncommitted_;
  returns_uncommitted_ += returns;
  Work work{.done = [weak = weak_from_this(), this, to_confirm, returns](const Work& ended) {
    if (weak.expired()) return;
    const bool waited = awaits_own_outcomes();
    --outcomes_uncommitted_;
    returns_uncommitted_ -= returns;
    if (ended.refusal)
      return refuse({ended.refusal->reason, "an outcome was not committed: " + ended.refusal->text});
    if (to_confirm != nullptr) {
      pn_delivery_update(to_confirm, pn_delivery_remote_state(to_confirm));
      pn_delivery_settle(to_confirm);
    }
    if (waited && !awaits_own_outcomes()) pump(!undrained_.empty());
  }};
  work.settlements.push_back(std::move(settlement));
  client_.commit(std::move(work));
}

// Of those that a lost receiver had, it surely saw only the oldest.
void GetLink::on_end(const Ending& ending) {
  transfers_.finish();
  const bool counts = ending.fault && !ending.is_orderly;
  const auto oldest = std::ranges::min_element(unsettled_, {}, [](const auto& each) { return each.second.number; });
  Work work;
  for (const auto& [delivery, held] : unsettled_) {
    const Kind kind = !counts ? Kind::released : delivery == oldest->first ? Kind::failed : Kind::suspected;
    work.settlements.push_back(held.from->settlement(held.seq, kind, counts ? *ending.fault : ""));
    if (!browsing_) trace_settlement(client_.activity(), held.from->queue().name, work.settlements.back());
  }
  if (!browsing_ && !work.settlements.empty()) client_.commit(std::move(work));
  unsettled_.clear();
  undrained_.clear();
  for (const auto& distributor : std::exchange(distributors_, {})) distributor->remove(*this);
  auto& subscribers = client_.gateway.subscribers;
  if (std::exchange(is_subscriber_, false)) subscribers.erase(subscribers.find(*subscriber_.durable_name));
}

void GetLink::review() {
  const bool own = distributors_.size() == 1 && client_.temporary_queues.contains(distributors_[0]->queue().id);
  if (stage_ != Stage::open || only_looked_up_) return;
  if (topic_) {
    open_again(access(), [subscriber = subscriber_](dbq::Connection& connection) {
      dbq::check_subscriber(connection, subscriber);
    });
  } else if (!own) {
    open_again(access());
  }
}

void GetLink::report(Json& links) const {
  for (const auto& distributor : distributors_) {
    const auto held =
        std::ranges::count_if(unsettled_, [&](const auto& each) { return each.second.from == distributor; });
    links.push_back({{"QUEUE", distributor->queue().name},
                     {"INPUT", browsing_                        ? "NO"
                               : distributor->queue().exclusive ? "EXCL"
                                                                : "SHARED"},
                     {"OUTPUT", "NO"},
                     {"BROWSE", browsing_ ? "YES" : "NO"},
                     {"NAME", valid_utf8(or_empty(pn_link_name(native_)).substr(0, 100))},
                     {"UNSETTLED", held}});
  }
}

}  // namespace tpmon::gateway
