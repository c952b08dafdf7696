#include "services/client/receiver_link.hpp"

#include "base/amqp/addresses.hpp"
#include "services/client/codec.hpp"
#include "services/client/multicast/topic_filter.hpp"

namespace tpmon::client {

using namespace amqp;

ReceiverLink::ReceiverLink(std::shared_ptr<ReconnectingConnection> connection, Source source)
    : connection_(std::move(connection)), source_(std::move(source)) {
  ReconnectingConnection::Lock lock = connection_->lock();
  link_name_ = source_.durable_name.empty() ? connection_->unique_name() : source_.durable_name;
  if (source_.may_multicast && !keeps()) control_link_.emplace(*connection_, link_name_, source_.name, false);
  connection_->insist(lock, [this](AmqpConnection& amqp) {
    // The connection does not know of this one yet.
    if (control_link_) control_link_->forget();
    link_ = nullptr;
    serve(amqp);
    if (refusal_) close(amqp);
  });
  if (refusal_) throw Refused(*refusal_);
  connection_->attachments.insert(this);
}

ReceiverLink::~ReceiverLink() {
  const ReconnectingConnection::Lock lock = connection_->lock();
  try {
    connection_->attempt([this](AmqpConnection& amqp) { close(amqp); });
  } catch (const Refused&) {
    // The queue manager has let go of it already.
  }
  connection_->attachments.erase(this);
}

void ReceiverLink::close(AmqpConnection& amqp) {
  listener_.reset();
  if (control_link_) {
    control_link_->messages = inbox_.counts().heard;
    control_link_->lost = inbox_.counts().lost;
    control_link_->close(amqp);
  }
  if (link_ == nullptr) return;
  // What the program never saw does not count against the message, and that includes what is still on its way.
  collect();
  if (keeps() && pn_link_credit(link_) > 0) drain(amqp);
  std::ranges::copy(inbox_.take_deliveries(), std::back_inserter(given_back_));
  for (pn_delivery_t* delivery : std::exchange(given_back_, {})) {
    pn_delivery_update(delivery, PN_RELEASED);
    pn_delivery_settle(delivery);
  }
  // What it saw and did not accept counts.
  for (pn_delivery_t* delivery : std::exchange(given_, {})) {
    pn_disposition_set_failed(pn_delivery_local(delivery), true);
    pn_delivery_update(delivery, PN_MODIFIED);
    pn_delivery_settle(delivery);
  }
  amqp.detach(std::exchange(link_, nullptr), false);
}

void ReceiverLink::follow_terms(AmqpConnection& amqp) {
  const Inbox::Counts counts = inbox_.counts();
  control_link_->messages = counts.heard;
  control_link_->lost = counts.lost;
  control_link_->serve(amqp);
  if (control_link_->refusal) throw Refused(*control_link_->refusal);
  if (!control_link_->terms && !listener_) {
    // It stays on its queue, even if the topic is multicast later.
    control_link_->close(amqp);
    control_link_.reset();
  } else if (control_link_->terms && !(listener_ && listener_->group().is_same(control_link_->terms->group))) {
    const auto hear = [this](std::string_view bytes) {
      Message message = decode(bytes);
      message.by_multicast = true;
      if (multicast::fits(source_.name, message.topic)) inbox_.hear(std::move(message));
    };
    const auto lose = [this](std::uint64_t count) {
      count > 0 ? inbox_.lose(count, "they are past repair")
                : inbox_.add({Loss(0, "a publisher has fallen silent, and its last publications may be lost")});
    };
    if (listener_) {
      listener_.reset();
      inbox_.add(
          {Loss(0, "the topic has moved to another group, and publications around that moment may be lost")});
    }
    listener_.emplace(control_link_->terms->group, hear, lose);
  }
}

void ReceiverLink::attach(AmqpConnection& amqp) {
  pn_link_t* link = pn_receiver(amqp.session(), link_name_.c_str());
  pn_terminus_t* source = pn_link_source(link);
  if (source_.is_for_replies) {
    pn_terminus_set_dynamic(source, true);
  } else {
    pn_terminus_set_address(source, ((source_.is_topic ? topic_scheme : "") + source_.name).c_str());
  }
  if (!source_.durable_name.empty()) {
    pn_terminus_set_durability(source, PN_DELIVERIES);
    pn_terminus_set_expiry_policy(source, PN_EXPIRE_NEVER);
    pn_data_put_symbol(pn_terminus_capabilities(source), bytes_of(global_capability));
  }
  if (control_link_) pn_data_put_symbol(pn_terminus_capabilities(source), bytes_of(multicast_capability));
  keeps() ? pn_link_set_rcv_settle_mode(link, PN_RCV_SECOND) : pn_link_set_snd_settle_mode(link, PN_SND_SETTLED);
  amqp.attach(link);
  link_ = link;
}

void ReceiverLink::collect() {
  while (pn_link_queued(link_) > 0) {
    auto taken = AmqpConnection::take(link_);
    if (!taken) return;
    if (!keeps()) pn_delivery_settle(std::exchange(taken->second, nullptr));
    try {
      bool marks_a_miss = false;
      Message message = decode(taken->first, control_link_ ? &marks_a_miss : nullptr);
      if (marks_a_miss) {
        inbox_.add({Loss(0, "this subscriber's queue refused bridged publications, so it has missed them")});
      } else {
        inbox_.add({std::move(message), taken->second});
      }
    } catch (const Error& error) {
      throw Refused(MqReason::connection_broken,
                    std::string("the other end sent a malformed message: ") + error.what());
    }
  }
}

void ReceiverLink::serve(AmqpConnection& amqp) {
  if (refusal_) return;
  try {
    if (control_link_) follow_terms(amqp);
    if (link_ == nullptr) attach(amqp);
    collect();
    // A program that the group keeps busy never gets as far as asking.
    if (control_link_) give_credit();
    if ((pn_link_state(link_) & PN_REMOTE_CLOSED) == 0) return;
    pn_link_t* link = link_;
    drop_link();
    amqp.detach(link, true);
  } catch (const Refused& refused) {
    if (ends_connection(amqp, refused)) throw;
    refusal_ = refused;
    listener_.reset();
  }
}

void ReceiverLink::drop_link() {
  inbox_.take_deliveries();
  given_back_.clear();
  if (!std::exchange(given_, {}).empty()) given_again_ = true;
  link_ = nullptr;
}

void ReceiverLink::forget() {
  const bool hears_group = control_link_ && control_link_->terms;
  if (!keeps() && link_ != nullptr && (!hears_group || control_link_->terms->bridged)) {
    inbox_.add(
        {Loss(0, hears_group
                     ? "the connection was lost, and this subscriber misses bridged publications until it is back"
                     : "the connection was lost, and this subscriber misses what is published until it is back")});
  }
  drop_link();
  if (control_link_) control_link_->forget();
}

// Only when the program has had all that came.
void ReceiverLink::give_credit() {
  if (inbox_.counts().from_connection == 0 && pn_link_credit(link_) == 0) pn_link_flow(link_, source_.prefetch);
}

// A drain proves that a queue has nothing more.
void ReceiverLink::ask(AmqpConnection& amqp, bool last_time) {
  connection_->serve(amqp);
  if (refusal_ || inbox_.counts().from_connection > 0) return;
  give_credit();
  if (!last_time || !keeps()) return;
  drain(amqp);
  serve(amqp);
}

void ReceiverLink::drain(AmqpConnection& amqp) {
  pn_link_set_drain(link_, true);
  amqp.await([&] {
    collect();
    return pn_link_credit(link_) == 0 || (pn_link_state(link_) & PN_REMOTE_CLOSED) != 0;
  });
  pn_link_set_drain(link_, false);
}

std::string ReceiverLink::name() {
  ReconnectingConnection::Lock lock = connection_->lock();
  std::string address;
  connection_->insist(lock, [&](AmqpConnection& amqp) {
    serve(amqp);
    if (link_ != nullptr) address = or_empty(pn_terminus_get_address(pn_link_remote_source(link_)));
  });
  if (refusal_) throw Refused(*refusal_);
  return address;
}

std::optional<Message> ReceiverLink::get(std::chrono::milliseconds wait) {
  const Clock::time_point deadline =
      Clock::now() + std::min<std::chrono::milliseconds>(wait, std::chrono::years(100));
  ReconnectingConnection::Lock lock = connection_->lock();
  std::optional<Inbox::Item> item = inbox_.take();
  for (bool late = false; !item && !late;) {
    inbox_.bell.wait(-1, {});
    late = Clock::now() >= deadline;
    const auto work = [&](AmqpConnection& amqp) { ask(amqp, late); };
    late && !source_.is_topic && keeps() ? connection_->insist(lock, work) : void(connection_->attempt(work));
    if (item = inbox_.take(); item) break;
    if (refusal_) throw Refused(*refusal_);
    if (!connection_->attempt([&](AmqpConnection& amqp) { amqp.idle(inbox_.bell.descriptor(), deadline); }) &&
        !late) {
      lock.unlock();
      inbox_.bell.wait(-1, std::min(deadline, Clock::now() + std::chrono::milliseconds(20)));
      lock.lock();
    }
  }
  if (!item) return std::nullopt;
  if (const Loss* loss = std::get_if<Loss>(&item->content)) throw *loss;
  if (item->delivery != nullptr) given_.push_back(item->delivery);
  return std::move(std::get<Message>(item->content));
}

void ReceiverLink::accept() {
  const ReconnectingConnection::Lock lock = connection_->lock();
  if (!given_.empty()) {
    connection_->attempt([this](AmqpConnection& amqp) {
      for (pn_delivery_t* delivery : given_) pn_delivery_update(delivery, PN_ACCEPTED);
      amqp.await([&] {
        return std::ranges::all_of(given_, pn_delivery_settled) || (pn_link_state(link_) & PN_REMOTE_CLOSED) != 0;
      });
      given_again_ = given_again_ || !std::ranges::all_of(given_, pn_delivery_settled);
      std::ranges::for_each(std::exchange(given_, {}), pn_delivery_settle);
    });
  }
  if (std::exchange(given_again_, false))
    throw Refused(MqReason::backed_out,
                  "the link was lost, so messages that were not yet accepted may be delivered again");
}

void ReceiverLink::give_back(std::size_t count) {
  const ReconnectingConnection::Lock lock = connection_->lock();
  // There are fewer if the link has been lost since, or keeps nothing.
  for (; count > 0 && !given_.empty(); --count, given_.pop_back()) given_back_.push_back(given_.back());
}

void ReceiverLink::unsubscribe() {
  ReconnectingConnection::Lock lock = connection_->lock();
  connection_->insist(lock, [this](AmqpConnection& amqp) {
    serve(amqp);
    if (refusal_) throw Refused(*refusal_);
    close(amqp);
    if (source_.durable_name.empty()) return;
    // To find it by its name alone and close it is to unsubscribe.
    pn_link_t* link = pn_receiver(amqp.session(), (source_.durable_name + global_suffix).c_str());
    amqp.attach(link);
    amqp.detach(link, true);
  });
  refusal_ = Refused(MqReason::q_deleted, "the subscription has been ended");
}

bool ReceiverLink::owes_accept() {
  const ReconnectingConnection::Lock lock = connection_->lock();
  return given_again_ || !given_.empty();
}

}  // namespace tpmon::client
