#include "monitor/gateway/clients/get_link.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "base/amqp/addresses.hpp"
#include "base/text.hpp"
#include "monitor/gateway/clients/client.hpp"
#include "monitor/gateway/limits.hpp"
#include "monitor/gateway/message.hpp"

namespace tpmon::gateway {
namespace {

using Kind = Settlement::Kind;

bool has_filter(pn_terminus_t* source) {
  pn_data_t* filter = pn_terminus_filter(source);
  pn_data_rewind(filter);
  return pn_data_next(filter) && pn_data_get_map(filter) > 0;
}

// What the receiver made of it, if it has decided.
std::optional<std::pair<Kind, std::string>> outcome_of(pn_delivery_t* delivery) {
  const std::uint64_t state = pn_delivery_remote_state(delivery);
  switch (state == transactional_state ? transactional_outcome(delivery) : state) {
    case PN_ACCEPTED: return {{Kind::accepted, ""}};
    case PN_RELEASED: return {{Kind::released, ""}};
    case PN_MODIFIED:
      // It may not be offered to that receiver again, and there may be no other.
      if (pn_disposition_is_undeliverable(pn_delivery_remote(delivery)))
        return {{Kind::rejected, "its receiver found it undeliverable"}};
      return {{Kind::failed, "its receiver could not process it"}};
    case PN_REJECTED: {
      const std::string why =
          or_empty(pn_condition_get_description(pn_disposition_condition(pn_delivery_remote(delivery))));
      return {{Kind::rejected, why.empty() ? "its receiver rejected it" : why.substr(0, 2000)}};
    }
    default:
      if (pn_delivery_settled(delivery)) return {{Kind::failed, "its receiver settled it with no outcome"}};
      return std::nullopt;
  }
}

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

GetLink::~GetLink() {
  client_.bytes_unsent -= bytes_unsent_;
}

void GetLink::attach() {
  pn_terminus_t* source = pn_link_remote_source(native_);
  browsing_ = pn_terminus_get_distribution_mode(source) == PN_DIST_MODE_COPY;
  // To ignore it would take messages that the client does not want.
  if (has_filter(source)) return refuse({MqReason::selection_not_available, "tpmon has no filters or selectors"});
  if (topic_ = topic_of(source); topic_) return subscribe(source);
  open(source, access(), [this](const Queues& queues) { start(queues); });
}

void GetLink::subscribe(pn_terminus_t* source) {
  // Clients ask a topic for copies, which is what any subscription gets.
  browsing_ = false;
  subscriber_ = {client_.seat().user, *topic_, std::nullopt, client_.gateway.monitor,
                 has_capability(source, multicast_capability)};
  if (pn_terminus_get_durability(source) != PN_NONDURABLE) {
    const std::string container =
        or_empty(pn_connection_remote_container(pn_session_connection(pn_link_session(native_))));
    subscriber_.durable_name =
        (has_capability(source, global_capability) ? "" : container + ":") + or_empty(pn_link_name(native_));
  }
  open_topic([subscriber = subscriber_](
                 dbq::Connection& connection) { return Queues{dbq::subscribe(connection, subscriber)}; },
             !subscriber_.durable_name, [this](const Queues& queues) { start(queues); });
}

void GetLink::on_close() {
  if (!subscriber_.durable_name) return;
  client_.call(
      [subscriber = subscriber_](dbq::Connection& connection) { dbq::unsubscribe(connection, subscriber); },
      [weak = weak_from_this(), this](const std::optional<Error>& failure) {
        if (failure && !weak.expired()) set_condition(pn_link_condition(native_), refusal_for(*failure));
      });
}

void GetLink::start(const Queues& queues) {
  std::vector<std::shared_ptr<Distributor>> found;
  for (const dbq::OpenQueue& queue : queues) {
    found.push_back(client_.gateway.distributors.find(client_.gateway.database, queue, browsing_));
    if (browsing_) continue;
    if (dbq::is_temporary(queue.id) && !client_.temporary_queues.contains(queue.id))
      return refuse(
          {MqReason::object_in_use, fmt::format("queue {} is another connection's temporary queue", queue.name)});
    if (queue.exclusive && found.back()->has_consumers())
      return refuse(
          {MqReason::object_in_use, fmt::format("queue {} is NOSHARE, and has its receiver", queue.name)});
  }
  if (!browsing_ && std::ranges::none_of(queues, [](const dbq::OpenQueue& each) { return each.paused.empty(); }))
    return refuse(
        {MqReason::get_inhibited, fmt::format("queue {} is read-stopped: {}", queues[0].name, queues[0].paused)});
  distributors_ = std::move(found);
  for (const auto& distributor : distributors_) distributor->add(*this);
  accept();
  on_flow();
}

int GetLink::credit() const {
  return stage_ == Stage::open && client_.is_serving()
             ? std::clamp(pn_link_credit(native_), 0,
                          static_cast<int>(limits::unsettled_on_a_link - unsettled_.size()))
             : 0;
}

bool GetLink::has_room() const {
  const bool room =
      bytes_unsent_ < limits::bytes_unsent_on_a_link && client_.bytes_unsent < limits::bytes_unsent_to_a_client;
  was_stuck_ = was_stuck_ || !room;
  return room;
}

// A distributor may end the link, which empties the list.
void GetLink::pump(bool afresh) {
  for (const auto& distributor : std::vector(distributors_)) distributor->pump(afresh);
}

void GetLink::on_flow() {
  if (stage_ != Stage::open) return;
  const bool draining = pn_link_get_drain(native_);
  const bool begins = draining && undrained_.empty() && !drain_owed_ && pn_link_credit(native_) > 0;
  if (!draining) undrained_.clear();
  drain_owed_ = drain_owed_ && draining;
  for (const auto& distributor : distributors_) {
    if (begins) undrained_.insert(distributor.get());
  }
  pump(begins);
}

void GetLink::on_written() {
  for (; std::ssize(unsent_) > pn_link_queued(native_); unsent_.pop_front()) {
    bytes_unsent_ -= unsent_.front();
    client_.bytes_unsent -= unsent_.front();
  }
  finish_drain();
  if (std::exchange(was_stuck_, false)) pump();
}

void GetLink::deliver(const std::shared_ptr<Distributor>& from, const Parcel& parcel) {
  std::optional<Refusal> refusal = check_length(parcel.body_bytes);
  if (const std::uint64_t most = pn_link_remote_max_message_size(native_); most > 0 && parcel.encoded.size() > most)
    refusal = {MqReason::msg_too_big_for_channel,
               fmt::format("a message is longer than the link's max-message-size of {}", most)};
  trace_get(client_.activity(), from->queue().name, parcel, refusal);
  const auto settle = [&](Kind kind) {
    if (!browsing_)
      client_.commit({.settlements = {from->settlement(parcel.seq, kind, refusal ? refusal->text : "")}});
  };
  if (refusal) {
    settle(Kind::failed);
    return refuse(*refusal);
  }
  ++tags_;
  pn_delivery_t* delivery = pn_delivery(native_, pn_dtag(reinterpret_cast<const char*>(&tags_), sizeof tags_));
  pn_delivery_set_context(delivery, this);
  pn_link_send(native_, parcel.encoded.data(), parcel.encoded.size());
  pn_link_advance(native_);
  unsent_.push_back(parcel.encoded.size());
  bytes_unsent_ += parcel.encoded.size();
  client_.bytes_unsent += parcel.encoded.size();
  ++client_.messages;
  if (pn_link_remote_snd_settle_mode(native_) == PN_SND_SETTLED) {
    pn_delivery_settle(delivery);
    settle(Kind::accepted);
  } else {
    unsettled_.emplace(delivery, Unsettled{from, parcel.seq});
  }
  if (pn_link_credit(native_) <= 0) undrained_.clear();
  client_.wake();
}

void GetLink::dry(const Distributor& distributor) {
  undrained_.erase(&distributor);
  drain_owed_ = undrained_.empty();
  finish_drain();
}

// Proton would never send the answer while deliveries wait for the session's window.
void GetLink::finish_drain() {
  if (!drain_owed_ || pn_link_queued(native_) > 0) return;
  drain_owed_ = false;
  pn_link_drained(native_);
  client_.wake();
}

void GetLink::on_delivery(pn_delivery_t* delivery) {
  if (pn_delivery_get_context(delivery) != this)
    return client_.expel({MqReason::connection_broken, "it sent a message on a link that is for receiving"},
                         "amqp:not-allowed");
  const auto known = unsettled_.find(delivery);
  const auto outcome = known == unsettled_.end() ? std::nullopt : outcome_of(delivery);
  if (!outcome) return;
  const bool was_full = unsettled_.size() == limits::unsettled_on_a_link;
  const Unsettled held = std::move(unsettled_.extract(known).mapped());
  const Settlement settlement = held.from->settlement(held.seq, outcome->first, outcome->second);
  const std::optional<std::string> transaction = transaction_of(delivery);
  if (!browsing_ && !transaction) trace_settlement(client_.activity(), held.from->queue().name, settlement);
  if (browsing_ || transaction) {
    pn_delivery_settle(delivery);
    if (!browsing_) client_.transactions.settle(*transaction, held.from, settlement);
  } else if (pn_delivery_settled(delivery)) {
    pn_delivery_settle(delivery);
    client_.commit({.settlements = {settlement}});
  } else {
    // The receiver waits to hear that the outcome is committed.
    client_.commit({.settlements = {settlement}, .done = [weak = weak_from_this(), delivery](const auto&) {
                      if (weak.expired()) return;
                      pn_delivery_update(delivery, pn_delivery_remote_state(delivery));
                      pn_delivery_settle(delivery);
                    }});
  }
  if (was_full) pump();
}

void GetLink::on_end(const std::optional<std::string>& fault) {
  Work work;
  for (const auto& [delivery, held] : unsettled_) {
    work.settlements.push_back(
        held.from->settlement(held.seq, fault ? Kind::failed : Kind::released, fault.value_or("")));
    if (!browsing_) trace_settlement(client_.activity(), held.from->queue().name, work.settlements.back());
  }
  if (!browsing_ && !work.settlements.empty()) client_.commit(std::move(work));
  unsettled_.clear();
  undrained_.clear();
  for (const auto& distributor : std::exchange(distributors_, {})) distributor->remove(*this);
}

void GetLink::review() {
  const bool own = distributors_.size() == 1 && client_.temporary_queues.contains(distributors_[0]->queue().id);
  if (stage_ != Stage::open) return;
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
