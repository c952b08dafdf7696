// A client's work on its way to the database, and the memory that it may take meanwhile.

#include <fmt/core.h>

#include "monitor/gateway/clients/client.hpp"
#include "monitor/gateway/limits.hpp"

namespace tpmon::gateway {

void Client::count_awaiting(std::ptrdiff_t bytes) {
  bytes_in_store_ += bytes;
  gateway.bytes_awaiting_commit += bytes;
}

// A message whose outcome is refused or unknown is read again, if it is still there. The owner of a transaction
// that fails settles its messages anew.
void Client::commit(Work work) {
  constexpr std::size_t overhead = 512;
  const auto bytes = static_cast<std::ptrdiff_t>(overhead + work.bytes());
  count_awaiting(bytes);
  work.author = author_;
  work.done = [self = shared_from_this(), bytes, done = std::move(work.done)](const Work& ended) {
    self->count_awaiting(-bytes);
    for (const Settlement& each : ended.settlements) {
      if (!ended.refusal || !ended.is_transaction)
        each.from->settled(each.seq, !ended.refusal && each.kind == Settlement::Kind::accepted);
    }
    if (done) done(ended);
    self->wake();
  };
  gateway.store.add(backlog_, std::move(work));
}

void Client::call(Call call) {
  // A call takes the database far longer than a message does.
  constexpr std::ptrdiff_t weight = limits::bytes_awaiting_commit / 128;
  bytes_in_store_ += weight;
  call.done = [self = shared_from_this(), done = std::move(call.done)](const std::optional<Error>& failure) {
    self->bytes_in_store_ -= weight;
    if (done) done(failure);
    self->wake();
  };
  gateway.store.add(backlog_, std::move(call));
}

void Client::then(net::Task reached) {
  // Each may wait for the feeds, so they are bounded as calls are.
  constexpr std::ptrdiff_t weight = limits::bytes_awaiting_commit / 1024;
  bytes_in_store_ += weight;
  gateway.store.add(backlog_, Marker{[self = shared_from_this(), reached = std::move(reached)] {
                      self->bytes_in_store_ -= weight;
                      reached();
                      self->wake();
                    }});
}

void Client::tidy(std::function<void(dbq::Connection&)> work, bool is_large) {
  call({.work = std::move(work), .is_large = is_large, .tidies = true});
}

bool Client::hold(std::size_t bytes) {
  bytes_held_ += bytes;
  gateway.bytes_held += bytes;
  const bool own = bytes_held_ > limits::bytes_held_for_a_client;
  // When memory is short, a small message still gets through.
  if (!own && (gateway.bytes_held <= limits::bytes_held_in_all || bytes_held_ <= frame_bytes)) return true;
  expel({MqReason::storage_not_available,
         fmt::format("{} unfinished messages and open transactions take more than {} MiB",
                     own ? "its" : "all clients'",
                     (own ? limits::bytes_held_for_a_client : limits::bytes_held_in_all) >> 20U)});
  return false;
}

void Client::release(std::size_t bytes) {
  bytes_held_ -= bytes;
  gateway.bytes_held -= bytes;
}

}  // namespace tpmon::gateway
