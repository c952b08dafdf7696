// A client's bytes, between its socket and its AMQP engine.

#include <fmt/chrono.h>

#include "monitor/gateway/clients/client.hpp"
#include "monitor/gateway/clients/link.hpp"
#include "monitor/gateway/limits.hpp"

namespace tpmon::gateway {

using std::chrono::milliseconds;

void Client::start() {
  gateway.connections.add(shared_from_this());
  backlog_->on_broken = [weak = weak_from_this()](const Refusal& why) {
    if (const auto self = weak.lock()) self->abort(why);
  };
  timer_.set(Clock::now() + limits::time_to_be_admitted,
             [this] { drop(fmt::format("it was not admitted within {}", limits::time_to_be_admitted)); });
  stream_.peek([this](int first_byte) { greet(first_byte); });
}

void Client::greet(int first_byte) {
  if (first_byte < 0) return end(false);
  if (first_byte != net::tls_handshake_byte) return start_engine();
  if (!gateway.config->keys) return drop("AMQ9660: TLS cannot be offered: " + gateway.config->keys_problem);
  const auto handshake = std::make_shared<security::Handshake>(gateway.config->policy, gateway.config->keys,
                                                               arrival_.applicant.channel);
  stream_.start_tls(handshake, [this, handshake](const std::string& failure) {
    if (!failure.empty()) {
      ++gateway.shared.connections_blocked;
      const std::string cause = handshake->explanation();
      return drop("AMQ9665: the TLS handshake failed: " + (cause.empty() ? failure : cause));
    }
    arrival_.tls = handshake->finish();
    arrival_.applicant.subject = arrival_.tls->subject;
    arrival_.applicant.issuer = arrival_.tls->issuer;
    start_engine();
  });
}

void Client::start_engine() {
  engine_.emplace(arrival_.tls || address().is_loopback(), arrival_.applicant.subject.has_value());
  pump();
}

void Client::wake() {
  if (std::exchange(woken_, true)) return;
  gateway.loop.post([self = shared_from_this()] {
    self->woken_ = false;
    self->pump();
  });
}

void Client::pump() {
  constexpr std::size_t most_unanswered = 200'000;
  if (stage_ == Stage::ended || !engine_) return;
  const auto self = shared_from_this();
  // What the client sent after its open frame waits in the engine until it is admitted.
  for (bool more = true; more && stage_ != Stage::entering; more = stage_ != Stage::entering && engine_->digest()) {
    while (stage_ != Stage::entering) {
      pn_event_t* event = engine_->next_event();
      if (event == nullptr) break;
      ++events_unanswered_;
      handle(event);
      if (stage_ == Stage::ended) return;
    }
  }
  keep_time();
  write();
  if (stage_ == Stage::ended) return;
  if (events_unanswered_ > most_unanswered) return drop("it sends, and does not read");
  read();
}

void Client::read() {
  const bool is_crowded = gateway.bytes_awaiting_commit > limits::bytes_awaiting_commit_in_all;
  const std::size_t most_bytes = is_crowded ? limits::bytes_always_awaiting_commit : limits::bytes_awaiting_commit;
  if (reading_ || input_ended_ || stage_ == Stage::entering || bytes_in_store_ > most_bytes) return;
  reading_ = true;
  stream_.read([this](std::string_view bytes) {
    reading_ = false;
    if (bytes.empty()) {
      input_ended_ = true;
      if (stage_ != Stage::closing) end(false);
      return;
    }
    bytes_received_ += std::ssize(bytes);
    try {
      if (stage_ != Stage::closing) engine_->receive(bytes);
    } catch (const Error& error) {
      return expel({MqReason::connection_broken, error.what()}, framing_error);
    }
    pump();
  });
}

void Client::write() {
  if (writing_) return;
  events_unanswered_ = 0;
  constexpr std::size_t enough = 256 << 10;
  std::string output = engine_->take_output();
  for (bool more = true; more && messages_unframed > 0 && output.size() < enough;) {
    more = false;
    for (const auto& [native, link] : links_) more = link->send_more() || more;
    output += engine_->take_output();
  }
  if (output.empty()) {
    if (engine_->has_ended()) end(true);
    return;
  }
  writing_ = true;
  bytes_sent_ += std::ssize(output);
  stream_.write(std::move(output), [this](bool written) {
    writing_ = false;
    if (!written) return end(false);
    tell_links_of_room();
    pump();
  });
}

// Twice, because room that one link gives up may be what an earlier one waits for.
void Client::tell_links_of_room() {
  for (int round = bytes_unsent >= limits::bytes_unsent_to_a_client ? 0 : 1; round < 2; ++round) {
    for (const auto& [native, link] : links_) link->on_written();
  }
}

void Client::keep_time() {
  if (stage_ != Stage::serving) return;
  const auto now = std::chrono::duration_cast<milliseconds>(Clock::now().time_since_epoch());
  const std::int64_t next = pn_transport_tick(engine_->transport(), now.count());
  // A client cannot ask for heartbeats so often that they are a load.
  const Clock::time_point due(std::max(milliseconds(next), now + milliseconds(50)));
  if (next != 0 && due < timer_.due()) timer_.set(due, [this] { pump(); });
  if (pn_condition_is_set(pn_transport_condition(engine_->transport()))) wake();
}

}  // namespace tpmon::gateway
