#include "base/amqp/connection.hpp"

#include <proton/sasl.h>
#include <proton/sasl_plugin.h>

#include <array>

#include "base/amqp/encoding.hpp"

namespace tpmon::amqp {

Refused refusal_in(pn_condition_t* condition, const char* otherwise) {
  const std::string text = or_empty(pn_condition_get_description(condition)).substr(0, 2000);
  pn_data_t* info = pn_condition_info(condition);
  if (find_key(info, "reason-code")) {
    Refused refused = Refused::described(static_cast<MqReason>(pn_data_get_int(info)), text);
    if (find_key(info, "cause-code")) {
      const auto code = static_cast<MqReason>(pn_data_get_int(info));
      refused.cause = std::make_shared<const Refusal>(Refusal{code, text_at(info, "cause").substr(0, 2000)});
    }
    return refused;
  }
  return Refused(MqReason::connection_broken, text == "local-idle-timeout expired"
                                                  ? "the other end sent no heartbeat"
                                              : text.empty() ? otherwise
                                                             : text);
}

AmqpConnection::AmqpConnection(Dialling dialling) : dialling_(std::move(dialling)), socket_(dialling_, open_by_) {}

AmqpConnection::~AmqpConnection() {
  if (session_ == nullptr) return;
  pn_connection_close(connection());
  try {
    move_bytes();
  } catch (const Error&) {
    // The other end finds out for itself.
  }
  // Left to the freeing, this would read deliveries that have gone.
  pn_transport_unbind(transport_.get());
}

// Proton's own PLAIN is Cyrus's, whose modules a host may lack.
void AmqpConnection::log_in(const Opening& opening) {
  static constexpr pnx_sasl_implementation plain{
      .free = [](pn_transport_t*) {},
      .list_mechanisms = [](pn_transport_t*) { return ""; },
      .init_server = [](pn_transport_t*) { return false; },
      .init_client = [](pn_transport_t*) { return true; },
      .prepare_write = [](pn_transport_t*) {},
      .process_init = [](pn_transport_t*, const char*, const pn_bytes_t*) {},
      .process_response = [](pn_transport_t*, const pn_bytes_t*) {},
      .process_mechanisms =
          [](pn_transport_t* transport, const char*) {
            pnx_sasl_set_selected_mechanism(transport, "PLAIN");
            pnx_sasl_set_bytes_out(transport,
                                   bytes_of(*static_cast<std::string*>(pnx_sasl_get_context(transport))));
            pnx_sasl_set_desired_state(transport, SASL_POSTED_INIT);
            return true;
          },
      .process_challenge = [](pn_transport_t*, const pn_bytes_t*) {},
      .process_outcome = [](pn_transport_t*, const pn_bytes_t*) {},
      .can_encrypt = [](pn_transport_t*) { return false; }};
  if (tls() == nullptr && !socket_.is_loopback())
    throw Refused(MqReason::not_authorized, "a password is sent to another host only over TLS; use amqps://");
  login_ = '\0' + opening.user + '\0' + opening.password;
  pn_sasl(transport_.get());
  pnx_sasl_set_implementation(transport_.get(), &plain, &login_);
}

void AmqpConnection::open(const Opening& opening) {
  pn_transport_set_max_frame(transport_.get(), frame_bytes);
  // Proton asks for a frame in half of this time.
  pn_transport_set_idle_timeout(transport_.get(), static_cast<pn_millis_t>(2'000 * opening.heartbeat.count()));
  if (!opening.user.empty()) log_in(opening);
  pn_transport_bind(transport_.get(), connection());
  pn_connection_set_hostname(connection(), opening.channel.c_str());
  pn_connection_set_container(connection(), opening.container.c_str());
  put_map(pn_connection_properties(connection()), opening.properties);
  pn_connection_open(connection());
  session_ = pn_session(connection());
  pn_session_open(session_);
  // A refusal is an open and a close, so only the session's answer shows that it is in.
  if (!await([&] { return (pn_session_state(session_) & PN_REMOTE_ACTIVE) != 0; }, open_by_))
    throw Refused(MqReason::host_not_available, "it did not answer");
}

void AmqpConnection::attach(pn_link_t* link) {
  pn_link_open(link);
  await([&] {
    // An attach with no terminus says that a detach follows.
    pn_terminus_t* far = pn_link_is_sender(link) ? pn_link_remote_target(link) : pn_link_remote_source(link);
    return (pn_link_state(link) & PN_REMOTE_CLOSED) != 0 ||
           ((pn_link_state(link) & PN_REMOTE_ACTIVE) != 0 && pn_terminus_get_type(far) != PN_UNSPECIFIED);
  });
  if ((pn_link_state(link) & PN_REMOTE_CLOSED) != 0) detach(link, true);
}

void AmqpConnection::detach(pn_link_t* link, bool for_good) {
  const bool refused = (pn_link_state(link) & PN_REMOTE_CLOSED) != 0;
  for_good || refused ? pn_link_close(link) : pn_link_detach(link);
  if (for_good) {
    await([&] { return (pn_link_state(link) & PN_REMOTE_CLOSED) != 0; });
  } else if (!refused) {
    // Only an event shows the answer to a detach.
    const std::shared_ptr<pn_collector_t> events(pn_collector(), [this](pn_collector_t* collector) {
      pn_connection_collect(connection(), nullptr);
      pn_collector_free(collector);
    });
    pn_connection_collect(connection(), events.get());
    await([&] {
      while (pn_event_t* event = pn_collector_next(events.get())) {
        if (pn_event_type(event) == PN_LINK_REMOTE_DETACH && pn_event_link(event) == link) return true;
      }
      return (pn_link_state(link) & PN_REMOTE_CLOSED) != 0;
    });
  }
  const std::unique_ptr<pn_link_t, decltype(&pn_link_free)> owned(link, pn_link_free);
  if (for_good && (refused || pn_condition_is_set(pn_link_remote_condition(link)))) check(link);
}

void AmqpConnection::check(pn_link_t* link) {
  if ((pn_link_state(link) & PN_REMOTE_CLOSED) != 0)
    throw refusal_in(pn_link_remote_condition(link), "the other end closed the link");
}

pn_delivery_t* AmqpConnection::send(pn_link_t* link, std::string_view message) {
  const std::string tag = std::to_string(++sent_);
  pn_delivery_t* delivery = pn_delivery(link, pn_dtag(tag.data(), tag.size()));
  pn_link_send(link, message.data(), message.size());
  pn_link_advance(link);
  return delivery;
}

std::optional<std::pair<std::string, pn_delivery_t*>> AmqpConnection::take(pn_link_t* link) {
  constexpr std::size_t longest = 32 << 20;
  pn_delivery_t* delivery = pn_link_current(link);
  if (delivery != nullptr && pn_delivery_pending(delivery) > longest)
    throw Refused(MqReason::connection_broken, "the other end sent a message of more than 32 MiB");
  if (delivery == nullptr || pn_delivery_partial(delivery)) {
    check(link);
    return std::nullopt;
  }
  std::string message(pn_delivery_pending(delivery), '\0');
  pn_link_recv(link, message.data(), message.size());
  pn_link_advance(link);
  return std::pair(std::move(message), delivery);
}

bool AmqpConnection::read() {
  std::array<char, 65'536> room;  // Not cleared: most reads find nothing.
  const std::size_t size = socket_.read(room.data(), room.size());
  input_.append(room.data(), size);
  std::size_t whole = 0;
  try {
    whole = check_frames(input_);
  } catch (const Error& error) {
    throw Refused(MqReason::connection_broken,
                  std::string("the other end does not speak AMQP 1.0: ") + error.what());
  }
  for (std::size_t passed = 0; passed < whole;) {
    const ssize_t taken = pn_transport_push(transport_.get(), input_.data() + passed, whole - passed);
    if (taken <= 0) break;
    passed += taken;
  }
  input_.erase(0, whole);
  return size > 0;
}

bool AmqpConnection::move_bytes() {
  broken_ = true;
  const bool heard = exchange_bytes();
  broken_ = false;
  return heard;
}

// It reads first, so that a last word is not lost to a write that fails.
bool AmqpConnection::exchange_bytes() {
  pn_transport_t* transport = transport_.get();
  const bool heard = read();
  if ((pn_connection_state(connection()) & PN_REMOTE_CLOSED) != 0)
    throw refusal_in(pn_connection_remote_condition(connection()), "the other end closed the connection");
  pn_transport_tick(transport,
                    std::chrono::duration_cast<std::chrono::milliseconds>(Clock::now().time_since_epoch()).count());
  if (pn_condition_is_set(pn_transport_condition(transport)))
    throw refusal_in(pn_transport_condition(transport), "the connection failed");
  for (ssize_t size = 0; (size = pn_transport_pending(transport)) > 0;) {
    const std::size_t written = socket_.write({pn_transport_head(transport), static_cast<std::size_t>(size)});
    if (written == 0) break;
    pn_transport_pop(transport, written);
  }
  return heard;
}

void AmqpConnection::idle(int other, Clock::time_point until) {
  if (!move_bytes()) socket_.wait(pn_transport_pending(transport_.get()) > 0, other, until);
}

bool AmqpConnection::await(const std::function<bool()>& condition, Clock::time_point until) {
  // Once more after the time, so that a wait of none still sees what has arrived.
  for (bool late = false; !condition(); late = Clock::now() >= until) {
    if (late) return move_bytes() && condition();
    idle(-1, until);
    if (dialling_.meanwhile) dialling_.meanwhile();
  }
  return true;
}

}  // namespace tpmon::amqp
