// A client's life: its admission, its links and its end.

#include "monitor/gateway/clients/client.hpp"

#include <fmt/chrono.h>

#include <nlohmann/json.hpp>

#include "base/amqp/addresses.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "monitor/gateway/clients/coordinator.hpp"
#include "monitor/gateway/clients/get_link.hpp"
#include "monitor/gateway/clients/multicast_control_link.hpp"
#include "monitor/gateway/clients/put_link.hpp"
#include "monitor/gateway/limits.hpp"
#include "monitor/gateway/remote/protocol.hpp"
#include "monitor/gateway/remote/receiver_channel.hpp"

namespace tpmon::gateway {
namespace {

constexpr std::chrono::seconds time_to_close{5};
constexpr const char* sole_capability = "sole-connection-for-container";

// A receiver that leaves in good order has settled what it looked at.
Ending ending_by(pn_condition_t* error, const char* how) {
  return {fmt::format("its receiver {} without settling it", how), !pn_condition_is_set(error)};
}

}  // namespace

Client::Client(GatewayState& its_hub, net::Stream stream, security::Address address, std::string channel)
    : gateway(its_hub), stream_(std::move(stream)), timer_(its_hub.loop) {
  arrival_.channel_type = channel.empty() ? "SVRCONN" : "AMQP";
  arrival_.applicant = {std::move(channel), std::move(address)};
  // A second early, so that a client whose password is not looked at hears so.
  arrival_.deadline = Clock::now() + limits::time_to_be_admitted - std::chrono::seconds(1);
}

Client::~Client() {
  gateway.bytes_held -= bytes_held_;
}

void Client::handle(pn_event_t* event) {
  const pn_event_type_t type = pn_event_type(event);
  if (type == PN_TRANSPORT_ERROR && stage_ != Stage::closing) {
    pn_condition_t* condition = pn_transport_condition(engine_->transport());
    const std::string why = or_empty(pn_condition_get_description(condition));
    return expel({MqReason::connection_broken, why == "local-idle-timeout expired" ? "it sent no heartbeat" : why},
                 or_empty(pn_condition_get_name(condition)).c_str());
  }
  if (type == PN_CONNECTION_REMOTE_OPEN && stage_ == Stage::greeting) return on_open();
  if (stage_ == Stage::greeting && (pn_event_session(event) != nullptr || type == PN_CONNECTION_REMOTE_CLOSE))
    return expel({MqReason::connection_broken, "the first frame is not an open"}, framing_error);
  if (stage_ != Stage::serving) return;

  const auto known = links_.find(pn_event_link(event));
  const std::shared_ptr<Link> link = known == links_.end() ? nullptr : known->second;
  switch (type) {
    case PN_SESSION_REMOTE_OPEN:
      // Proton lets any number begin on one channel.
      if (++sessions_ <= limits::sessions) return pn_session_open(pn_event_session(event));
      return expel({MqReason::handle_not_available, fmt::format("it has more than {} sessions", limits::sessions)});
    case PN_SESSION_REMOTE_CLOSE: return on_session_end(pn_event_session(event));
    case PN_LINK_REMOTE_OPEN: return on_attach(pn_event_link(event));
    case PN_LINK_REMOTE_CLOSE:
    case PN_LINK_REMOTE_DETACH: return on_detach(pn_event_link(event), type == PN_LINK_REMOTE_CLOSE);
    case PN_LINK_FLOW: return link ? link->on_flow() : void();
    case PN_DELIVERY: return link ? link->on_delivery(pn_event_delivery(event)) : void();
    case PN_CONNECTION_REMOTE_CLOSE:
      return finish(std::nullopt,
                    ending_by(pn_connection_remote_condition(engine_->connection()), "closed the connection"));
    default: return;
  }
}

void Client::on_open() {
  stage_ = Stage::entering;
  const auto claimed = [](const std::string& text) { return valid_utf8(text.substr(0, 100)); };
  if (arrival_.channel_type != "AMQP") {
    pn_data_t* properties = pn_connection_remote_properties(engine_->connection());
    arrival_.applicant.channel = claimed(or_empty(pn_connection_remote_hostname(engine_->connection())));
    arrival_.applicant.queue_manager = claimed(text_at(properties, protocol::queue_manager));
    if (!arrival_.applicant.queue_manager.empty())
      arrival_.channel_type = text_at(properties, protocol::channel_type) == "CLUSSDR" ? "CLUSRCVR" : "RCVR";
  }
  Arrival arrival = arrival_;
  arrival.login = std::exchange(engine_->login, std::nullopt);
  enter(gateway, std::move(arrival), [weak = weak_from_this()](const std::variant<Seat, Refusal>& outcome) {
    if (const auto self = weak.lock(); self && self->stage_ == Stage::entering) self->on_entered(outcome);
  });
}

void Client::on_entered(const std::variant<Seat, Refusal>& outcome) {
  if (const auto* refusal = std::get_if<Refusal>(&outcome)) {
    ++gateway.shared.connections_blocked;
    return close(*refusal);
  }
  const Seat& seat = std::get<Seat>(outcome);
  auto refusal = gateway::review(*gateway.config->policy, seat);
  if (gateway.quiescing) refusal = {MqReason::q_mgr_quiescing, "the monitor is ending"};
  if (!refusal) refusal = gateway.connections.seat(*this, seat.channel);
  if (refusal) {
    ++gateway.shared.connections_blocked;
    gateway.refusals.log(event::refused,
                         fmt::format("refused {} with {}", seat.applicant.describe(), refusal->describe()));
    return close(*refusal);
  }
  seat_ = seat;
  const std::string container = or_empty(pn_connection_remote_container(engine_->connection()));
  author_ = std::make_shared<dbq::Author>(dbq::Author{seat.user, valid_utf8(container)});
  timer_.set(Clock::time_point::max(), nullptr);
  has_capability(pn_connection_remote_desired_capabilities(engine_->connection()), sole_capability)
      ? claim_container()
      : start_serving();
}

void Client::claim_container() {
  sole_container_ = {container(), gateway.monitor, number_};
  const auto claimed = std::make_shared<bool>(false);
  call({[claimed, wanted = *sole_container_](dbq::Connection& connection) {
          *claimed = dbq::claim_container(connection, wanted);
        },
        [this, claimed](const std::optional<Error>& failure) {
          if (stage_ != Stage::entering) return;
          if (*claimed) return start_serving();
          close(failure ? refusal_for(*failure)
                        : Refusal{MqReason::client_id_in_use,
                                  "another connection has the client id " + printable(container().substr(0, 100))});
        }});
}

void Client::start_serving() {
  activity_.emplace(gateway.tracer, application());
  stage_ = Stage::serving;
  pn_connection_t* connection = engine_->connection();
  // Proton asks for a frame in half of this time.
  pn_transport_set_idle_timeout(engine_->transport(),
                                static_cast<pn_millis_t>(2'000 * seat().channel.number("HBINT")));
  pn_connection_set_container(connection, gateway.config->policy->manager_name.c_str());
  pn_data_fill(pn_connection_offered_capabilities(connection), "@T[ssss]", PN_SYMBOL, "ANONYMOUS-RELAY",
               "DELAYED_DELIVERY", "SHARED-SUBS", sole_capability);
  pn_data_fill(pn_connection_properties(connection), "{sSsSsS}", "product", "tpmon", "version", TPMON_VERSION,
               "topic-prefix", topic_scheme.c_str());
  pn_connection_open(connection);
  wake();
  // The catalog may have changed while it waited.
  review();
}

trace::Application Client::application() const {
  trace::Application application{{seat().channel.name, "", definitions::ApplicationClass::mca},
                                 "MQAT_QMGR",
                                 seat().user,
                                 seat().channel.name,
                                 address().text};
  if (seat().channel.receives()) return application;
  pn_data_t* properties = pn_connection_remote_properties(engine_->connection());
  std::string name = text_at(properties, application_property);
  if (name.empty()) name = or_empty(pn_connection_remote_container(engine_->connection()));
  application.traceable = {name.substr(0, 256)};
  application.type = "MQAT_AMQP";
  const std::string asked = upper_case(text_at(properties, trace_property));
  if (asked == "ENABLED" || asked == "DISABLED") application.traceable.asks = asked == "ENABLED";
  return application;
}

void Client::on_attach(pn_link_t* native) {
  const auto most = static_cast<std::size_t>(seat().manager.number("MAXHANDS"));
  if (links_.contains(native))
    return expel({MqReason::connection_broken, "a link was attached twice"}, framing_error);
  // A refused link counts until the client has detached it.
  if (links_.size() > 2 * most + 100)
    return expel({MqReason::handle_not_available, "it goes on attaching links past MAXHANDS"});
  if (seat().channel.receives() && links_.size() >= 2)
    return expel({MqReason::handle_not_available, "a sender has only two links"});
  std::shared_ptr<Link>& link = links_[native];
  if (seat().channel.receives()) {
    link = make_receiver_link(*this, native);
    return link->attach();
  }
  if (pn_link_is_sender(native)) {
    link = std::make_shared<GetLink>(*this, native);
  } else if (pn_terminus_get_type(pn_link_remote_target(native)) == PN_COORDINATOR) {
    link = std::make_shared<Coordinator>(*this, native);
  } else if (MulticastControlLink::is_wanted(native)) {
    link = std::make_shared<MulticastControlLink>(*this, native);
  } else {
    link = std::make_shared<PutLink>(*this, native);
  }
  if (links_.size() > most)
    return link->refuse(
        {MqReason::handle_not_available, fmt::format("the connection has its MAXHANDS({}) links", most)});
  link->attach();
}

// Each answer waits for its backlog, so a client that has it knows that what it sent and settled is
// committed.
void Client::on_detach(pn_link_t* native, bool closed) {
  if (!links_.contains(native)) return;
  const std::shared_ptr<Link> link = links_.at(native);
  const bool given_up = closed && link->is_open();
  link->end(ending_by(pn_link_remote_condition(native), "detached"));
  if (given_up) link->on_close();
  then([this, native, closed, weak = std::weak_ptr(link)] {
    if (weak.expired()) return;
    pn_link_open(native);
    closed ? pn_link_close(native) : pn_link_detach(native);
    links_.erase(native);
    pn_link_free(native);
  });
}

void Client::on_session_end(pn_session_t* session) {
  const auto in_it = [session](const auto& each) { return pn_link_session(each.first) == session; };
  for (const auto& each : links_) {
    if (in_it(each)) each.second->end(ending_by(pn_session_remote_condition(session), "ended the session"));
  }
  then([this, session, in_it] {
    if (stage_ == Stage::ended) return;
    std::erase_if(links_, in_it);
    pn_session_close(session);
    pn_session_free(session);
    --sessions_;
  });
}

void Client::end_links(const Ending& ending) {
  stage_ = Stage::closing;
  for (const auto& [native, link] : links_) link->end(ending);
  if (const auto held = std::exchange(sole_container_, std::nullopt))
    tidy([held](dbq::Connection& connection) { dbq::release_container(connection, *held); }, false);
}

void Client::finish(const std::optional<Refusal>& why, const Ending& ending) {
  if (stage_ >= Stage::closing) return;
  if (!engine_) return end(false);
  const bool was_admitted = stage_ == Stage::serving;
  end_links(ending);
  then([this, why, was_admitted] {
    if (stage_ == Stage::ended) return;
    pn_connection_t* connection = engine_->connection();
    if (why) set_condition(pn_connection_condition(connection), *why);
    // So that the client does not take the open frame for a welcome.
    if (!was_admitted)
      pn_data_fill(pn_connection_properties(connection), "{so}", "amqp:connection-establishment-failed", true);
    pn_connection_open(connection);
    pn_connection_close(connection);
    timer_.set(Clock::now() + time_to_close, [this] { end(false); });
  });
}

void Client::close(const Refusal& why) {
  finish(why, {});
}

void Client::expel(const Refusal& why, const char* condition) {
  if (stage_ >= Stage::closing) return;
  gateway.refusals.log(event::dropped, fmt::format("ended the connection from {}: {}", address().text, why.text));
  abort(why, condition);
}

void Client::abort(const Refusal& why, const char* condition) {
  if (stage_ == Stage::ended || !engine_) return end(false);
  end_links({"its receiver's connection was ended: " + why.text});
  engine_->fail(why, condition);
  timer_.set(Clock::now() + time_to_close, [this] { end(false); });
  wake();
}

void Client::drop(const std::string& why) {
  gateway.refusals.log(event::dropped, fmt::format("ended the connection from {}: {}", address().text, why));
  end(false);
}

void Client::end(bool gracefully) {
  if (stage_ == Stage::ended) return;
  const auto self = shared_from_this();
  end_links({"its receiver's connection was lost"});
  stage_ = Stage::ended;
  links_.clear();
  timer_.set(Clock::time_point::max(), nullptr);
  gracefully ? stream_.hang_up() : stream_.close();
  gateway.connections.remove(*this);
  // Its own handlers may still be running.
  gateway.loop.post([self] {});
}

void Client::review() {
  if (stage_ != Stage::serving) return;
  if (const auto refusal = gateway::review(*gateway.config->policy, seat())) return close(*refusal);
  for (const auto& [native, link] : links_) link->review();
}

Json Client::report() const {
  if (stage_ != Stage::serving) return nullptr;
  const auto text = [](const std::string& value) { return printable(value.substr(0, 1024)); };
  const security::Applicant& applicant = seat().applicant;
  Json links = Json::array();
  for (const auto& [native, link] : links_) link->report(links);
  return {{"CHANNEL", applicant.channel},
          {"CONNAME", address().text},
          {"MCAUSER", seat().user},
          {"CLNTUSER", applicant.client_user()},
          {"RAPPLTAG", text(or_empty(pn_connection_remote_container(engine_->connection())))},
          {"RQMNAME", applicant.queue_manager},
          {"MSGS", messages},
          {"BYTSRCVD", bytes_received_},
          {"BYTSSENT", bytes_sent_},
          {"CHSTADA", fmt::format("{:%F}", fmt::localtime(started_))},
          {"CHSTATI", fmt::format("{:%H.%M.%S}", fmt::localtime(started_))},
          {"HBINT", seat().channel.number("HBINT")},
          {"SECPROT", arrival_.tls ? arrival_.tls->protocol : "NONE"},
          {"SSLCIPH", arrival_.tls ? arrival_.tls->cipher_spec : ""},
          {"SSLPEER", applicant.subject ? text(applicant.subject->text()) : ""},
          {"SSLCERTI", applicant.issuer ? text(applicant.issuer->text()) : ""},
          {"number", number_},
          {"links", links}};
}

}  // namespace tpmon::gateway
