#include "services/client/tap.hpp"

#include "base/amqp/addresses.hpp"
#include "services/client/codec.hpp"
#include "services/client/multicast/filter.hpp"

namespace tpmon::client {

using namespace amqp;

Tap::Tap(std::shared_ptr<Line> line, Source source) : line_(std::move(line)), source_(std::move(source)) {
  Line::Lock lock = line_->lock();
  link_name_ = source_.durable_name.empty() ? line_->unique_name() : source_.durable_name;
  if (source_.may_multicast && !keeps()) beacon_.emplace(*line_, link_name_, source_.name, false);
  line_->insist(lock, [this](Wire& wire) {
    // The line does not know of this one yet.
    if (beacon_) beacon_->forget();
    link_ = nullptr;
    serve(wire);
    if (refusal_) close(wire, false);
  });
  if (refusal_) throw Refused(*refusal_);
  line_->attachments.insert(this);
}

Tap::~Tap() {
  const Line::Lock lock = line_->lock();
  try {
    line_->attempt([this](Wire& wire) { close(wire, false); });
  } catch (const Refused&) {
    // The queue manager has let go of it already.
  }
  line_->attachments.erase(this);
}

void Tap::close(Wire& wire, bool for_good) {
  listener_.reset();
  if (beacon_) {
    beacon_->messages = inbox_.counts().heard;
    beacon_->lost = inbox_.counts().lost;
    beacon_->close(wire);
  }
  if (link_ == nullptr) return;
  // What the program never saw does not count against the message, and that includes what is still on its way.
  collect();
  if (keeps() && pn_link_credit(link_) > 0) drain(wire);
  std::ranges::copy(inbox_.take_deliveries(), std::back_inserter(given_back_));
  for (pn_delivery_t* delivery : std::exchange(given_back_, {})) {
    pn_delivery_update(delivery, PN_RELEASED);
    pn_delivery_settle(delivery);
  }
  given_.clear();
  wire.detach(std::exchange(link_, nullptr), for_good);
}

void Tap::follow_terms(Wire& wire) {
  const Inbox::Counts counts = inbox_.counts();
  beacon_->messages = counts.heard;
  beacon_->lost = counts.lost;
  beacon_->serve(wire);
  if (beacon_->refusal) throw Refused(*beacon_->refusal);
  if (!beacon_->terms && !listener_) {
    // It stays on its queue, even if the topic is multicast later.
    beacon_->close(wire);
    beacon_.reset();
  } else if (beacon_->terms && !(listener_ && listener_->group().is_same(beacon_->terms->group))) {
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
    listener_.emplace(beacon_->terms->group, hear, lose);
  }
}

void Tap::attach(Wire& wire) {
  pn_link_t* link = pn_receiver(wire.session(), link_name_.c_str());
  pn_terminus_t* source = pn_link_source(link);
  pn_terminus_set_address(source, ((source_.is_topic ? topic_scheme : "") + source_.name).c_str());
  if (!source_.durable_name.empty()) {
    pn_terminus_set_durability(source, PN_DELIVERIES);
    pn_terminus_set_expiry_policy(source, PN_EXPIRE_NEVER);
    pn_data_put_symbol(pn_terminus_capabilities(source), bytes_of(global_capability));
  }
  if (beacon_) pn_data_put_symbol(pn_terminus_capabilities(source), bytes_of(multicast_capability));
  keeps() ? pn_link_set_rcv_settle_mode(link, PN_RCV_SECOND) : pn_link_set_snd_settle_mode(link, PN_SND_SETTLED);
  wire.attach(link);
  link_ = link;
}

void Tap::collect() {
  while (pn_link_queued(link_) > 0) {
    auto taken = Wire::take(link_);
    if (!taken) return;
    if (!keeps()) pn_delivery_settle(std::exchange(taken->second, nullptr));
    try {
      inbox_.add({decode(taken->first), taken->second});
    } catch (const Error& error) {
      throw Refused(MqReason::connection_broken,
                    std::string("the other end sent a malformed message: ") + error.what());
    }
  }
}

void Tap::serve(Wire& wire) {
  if (refusal_) return;
  try {
    if (beacon_) follow_terms(wire);
    if (link_ == nullptr) attach(wire);
    collect();
    // A program that the group keeps busy never gets as far as asking.
    if (beacon_) give_credit();
    if ((pn_link_state(link_) & PN_REMOTE_CLOSED) == 0) return;
    pn_link_t* link = link_;
    drop_link();
    wire.detach(link, true);
  } catch (const Refused& refused) {
    if (ends_connection(wire, refused)) throw;
    refusal_ = refused;
    listener_.reset();
  }
}

void Tap::drop_link() {
  inbox_.take_deliveries();
  given_back_.clear();
  if (!std::exchange(given_, {}).empty()) given_again_ = true;
  link_ = nullptr;
}

void Tap::forget() {
  if (!keeps() && !(beacon_ && beacon_->terms) && link_ != nullptr)
    inbox_.add({Loss(0, "the connection was lost, and this subscriber misses what is published until it is back")});
  drop_link();
  if (beacon_) beacon_->forget();
}

// Only when the program has had all that came.
void Tap::give_credit() {
  if (inbox_.counts().from_line == 0 && pn_link_credit(link_) == 0) pn_link_flow(link_, source_.prefetch);
}

// A drain proves that a queue has nothing more.
void Tap::ask(Wire& wire, bool last_time) {
  line_->serve(wire);
  if (refusal_ || inbox_.counts().from_line > 0) return;
  give_credit();
  if (!last_time || !keeps()) return;
  drain(wire);
  serve(wire);
}

void Tap::drain(Wire& wire) {
  pn_link_set_drain(link_, true);
  wire.await([&] {
    collect();
    return pn_link_credit(link_) == 0 || (pn_link_state(link_) & PN_REMOTE_CLOSED) != 0;
  });
  pn_link_set_drain(link_, false);
}

std::string Tap::name() {
  Line::Lock lock = line_->lock();
  std::string address;
  line_->insist(lock, [&](Wire& wire) {
    serve(wire);
    if (link_ != nullptr) address = or_empty(pn_terminus_get_address(pn_link_remote_source(link_)));
  });
  if (refusal_) throw Refused(*refusal_);
  return address;
}

std::optional<Message> Tap::get(std::chrono::milliseconds wait) {
  const Clock::time_point deadline =
      Clock::now() + std::min<std::chrono::milliseconds>(wait, std::chrono::years(100));
  Line::Lock lock = line_->lock();
  std::optional<Inbox::Item> item = inbox_.take();
  for (bool late = false; !item && !late;) {
    inbox_.bell.wait(-1, {});
    late = Clock::now() >= deadline;
    const auto work = [&](Wire& wire) { ask(wire, late); };
    late && !source_.is_topic ? line_->insist(lock, work) : void(line_->attempt(work));
    if (item = inbox_.take(); item) break;
    if (refusal_) throw Refused(*refusal_);
    if (!line_->attempt([&](Wire& wire) { wire.idle(inbox_.bell.descriptor(), deadline); }) && !late) {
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

void Tap::accept() {
  const Line::Lock lock = line_->lock();
  if (!given_.empty()) {
    line_->attempt([this](Wire& wire) {
      for (pn_delivery_t* delivery : given_) pn_delivery_update(delivery, PN_ACCEPTED);
      wire.await([&] {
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

void Tap::give_back(std::size_t count) {
  const Line::Lock lock = line_->lock();
  // There are fewer if the link has been lost since, or keeps nothing.
  for (; count > 0 && !given_.empty(); --count, given_.pop_back()) given_back_.push_back(given_.back());
}

void Tap::unsubscribe() {
  Line::Lock lock = line_->lock();
  line_->insist(lock, [this](Wire& wire) {
    serve(wire);
    if (refusal_) throw Refused(*refusal_);
    close(wire, true);
  });
  refusal_ = Refused(MqReason::q_deleted, "the subscription has been ended");
}

bool Tap::owes_accept() {
  const Line::Lock lock = line_->lock();
  return given_again_ || !given_.empty();
}

}  // namespace tpmon::client
