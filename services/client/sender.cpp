#include "services/client/sender.hpp"

#include <algorithm>
#include <array>
#include <numeric>

namespace tpmon::client {
namespace {

using namespace amqp;

constexpr std::size_t most_copy_bytes = 64 << 20;
constexpr std::uint64_t declare = 0x31;
constexpr std::uint64_t discharge = 0x32;
constexpr std::uint64_t transactional_state = 0x34;

std::size_t bytes_in(const Sender::Batch& batch) {
  return std::transform_reduce(batch.begin(), batch.end(), std::size_t{0}, std::plus(),
                               [](const auto& each) { return each.size(); });
}

pn_delivery_t* send_on(AmqpConnection& amqp, pn_link_t* link, std::string_view message) {
  amqp.await([&] {
    AmqpConnection::check(link);
    return pn_link_credit(link) > 0;
  });
  return amqp.send(link, message);
}

// Returns the first field of the outcome, or throws its rejection.
std::string await_outcome(AmqpConnection& amqp, pn_delivery_t* delivery) {
  amqp.await([&] { return pn_delivery_settled(delivery); });
  const std::unique_ptr<pn_delivery_t, decltype(&pn_delivery_settle)> owned(delivery, pn_delivery_settle);
  pn_disposition_t* outcome = pn_delivery_remote(delivery);
  if (pn_delivery_remote_state(delivery) == 0)
    throw Refused(MqReason::connection_broken, "a message had no outcome");
  if (pn_delivery_remote_state(delivery) == PN_REJECTED)
    throw refusal_in(pn_disposition_condition(outcome), "it was rejected");
  pn_data_t* fields = pn_disposition_data(outcome);
  pn_data_rewind(fields);
  return pn_data_next(fields) && pn_data_enter(fields) && pn_data_next(fields)
             ? std::string(view(pn_data_get_binary(fields)))
             : "";
}

template <class... Values>
std::string control(AmqpConnection& amqp, pn_link_t* coordinator, const char* form, Values... values) {
  const Data data(pn_data(8), pn_data_free);
  pn_data_fill(data.get(), form, std::uint64_t{0x77}, values...);
  std::array<char, 256> room{};
  const ssize_t size = pn_data_encode(data.get(), room.data(), room.size());
  return await_outcome(
      amqp, send_on(amqp, coordinator, {room.data(), static_cast<std::size_t>(std::max<ssize_t>(0, size))}));
}

// The caller began no transaction, and wants the cause.
Refused cause_of(const Refused& refused) {
  return refused.cause ? Refused(refused.cause->reason, refused.cause->text) : refused;
}

}  // namespace

void Sender::commit(AmqpConnection& amqp, const Batch& batch, const Committing& committing) {
  if (sender_ == nullptr) {
    pn_link_t* link = pn_sender(amqp.session(), "messages");
    amqp.attach(link);
    sender_ = link;
  }
  if (batch.size() > 1) return commit_several(amqp, batch, committing);
  if (batch.empty()) return;
  if (committing) committing();
  await_outcome(amqp, send_on(amqp, sender_, batch[0]));
}

void Sender::commit_several(AmqpConnection& amqp, const Batch& batch, const Committing& committing) {
  if (coordinator_ == nullptr) {
    pn_link_t* link = pn_sender(amqp.session(), "transactions");
    pn_terminus_set_type(pn_link_target(link), PN_COORDINATOR);
    amqp.attach(link);
    coordinator_ = link;
  }
  const std::string id = control(amqp, coordinator_, "DLDL[]", declare);
  std::vector<pn_delivery_t*> deliveries;
  for (const std::string& message : batch) {
    pn_delivery_t* delivery = deliveries.emplace_back(send_on(amqp, sender_, message));
    pn_data_fill(pn_disposition_data(pn_delivery_local(delivery)), "[z]", id.size(), id.data());
    pn_delivery_update(delivery, transactional_state);
  }
  // A message that was refused dooms the transaction, so only its end needs a look.
  amqp.await([&] { return pn_delivery_settled(deliveries.back()); });
  std::ranges::for_each(deliveries, pn_delivery_settle);
  if (committing) committing();
  try {
    control(amqp, coordinator_, "DLDL[zo]", discharge, id.size(), id.data(), false);
  } catch (const Refused& refused) {
    throw cause_of(refused);
  }
}

// A copy that finds no room stays at the head. It has been multicast, so its publisher cannot be asked to repeat
// it.
void Sender::send_copies(AmqpConnection& amqp) {
  for (blocked_.reset(); !copies_.empty(); copies_.pop_front()) {
    try {
      commit(amqp, copies_.front());
    } catch (const Refused& refused) {
      if (ends_connection(amqp, refused)) throw;
      if (refused.code == MqReason::q_full || refused.code == MqReason::put_inhibited) {
        blocked_ = refused;
        retry_at_ = Clock::now() + std::chrono::milliseconds(250);
        return;
      }
      dropped_ = Refused(
          MqReason::publication_failure,
          std::string("messages that were multicast during an outage never reached the queues: ") + refused.what());
    }
    copy_bytes_ -= bytes_in(copies_.front());
  }
}

void Sender::serve(AmqpConnection& amqp) {
  if (Clock::now() >= retry_at_) send_copies(amqp);
}

void Sender::clear_the_way(AmqpConnection& amqp) {
  send_copies(amqp);
  if (const auto dropped = std::exchange(dropped_, std::nullopt)) throw Refused(*dropped);
  if (blocked_) throw Refused(*blocked_);
}

void Sender::send(ReconnectingConnection::Lock& lock, const Batch& batch, const Committing& committing) {
  connection_.insist(lock, [&](AmqpConnection& amqp) {
    clear_the_way(amqp);
    commit(amqp, batch, committing);
  });
}

void Sender::copy(ReconnectingConnection::Lock& lock, Batch batch) {
  if (copy_bytes_ > most_copy_bytes) return send(lock, batch);
  const bool sent = connection_.attempt([&](AmqpConnection& amqp) {
    clear_the_way(amqp);
    commit(amqp, batch);
  });
  if (sent) return;
  copy_bytes_ += bytes_in(batch);
  copies_.push_back(std::move(batch));
}

void Sender::flush(ReconnectingConnection::Lock& lock) {
  if (!copies_.empty() || dropped_) connection_.insist(lock, [this](AmqpConnection& amqp) { clear_the_way(amqp); });
}

}  // namespace tpmon::client
