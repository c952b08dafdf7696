#include "monitor/gateway/clients/link.hpp"

#include "base/amqp/addresses.hpp"
#include "base/log.hpp"
#include "base/sqlstates.hpp"
#include "base/text.hpp"
#include "dbq/catalog/authority.hpp"
#include "dbq/mq/topics.hpp"
#include "monitor/gateway/clients/client.hpp"
#include "monitor/gateway/limits.hpp"
#include "monitor/gateway/message.hpp"
#include "monitor/security/password.hpp"

namespace tpmon::gateway {
namespace {

using dbq::temporary_topic_prefix;

void check_room(bool room) {
  if (!room)
    throw Error(Reason::refused, fmt::format("the monitor has its {} temporary queues", limits::temporary_queues));
}

}  // namespace

struct Link::Opening {
  std::string user;
  std::string address;
  std::string access;
  std::function<void(Opening&, dbq::Connection&)> work;
  Queues queues;
  bool made = false;
  std::string explanation;

  void open(dbq::Connection& connection) {
    try {
      queues = dbq::open_address(connection, user, address, access);
    } catch (const Error& error) {
      if (error.sqlstate() != sqlstate_of("not_authorized")) throw;
      const auto [family, name] = dbq::guard_of(connection, address);
      explanation = fmt::format("it lacks +{} on {} {}: {}", access, lower_case(family), name,
                                dbq::explain_refusal(connection, {user}, family, name));
      throw;
    }
  }

  void log_refusal(Client& client, const std::optional<Error>& failure) const {
    if (!failure || failure->sqlstate() != sqlstate_of("not_authorized")) return;
    client.gateway.refusals.log_lack_of_authority(client.seat().applicant.describe(),
                                                  explanation.empty() ? failure->what() : explanation);
  }
};

std::optional<std::string> topic_of(pn_terminus_t* terminus) {
  const std::string address = or_empty(pn_terminus_get_address(terminus));
  if (address.starts_with(topic_scheme)) return address.substr(topic_scheme.size());
  return has_capability(terminus, "topic") || has_capability(terminus, "temporary-topic") ? std::optional(address)
                                                                                          : std::nullopt;
}

bool is_temporary_topic(std::string_view topic) {
  return topic.starts_with(temporary_topic_prefix) &&
         topic.size() == temporary_topic_prefix.size() + security::random_hex().size();
}

void Link::open(pn_terminus_t* remote, const char* access, std::function<void(const Queues&)> opened) {
  const mqsc::Object& channel = client_.seat().channel;
  const bool dynamic = pn_terminus_is_dynamic(remote);
  const auto work = [dynamic, room = client_.gateway.temporary_queues < limits::temporary_queues,
                     gateway = client_.gateway.monitor,
                     prefix = channel["TMPQPRFX"].substr(0, channel["TMPQPRFX"].find('*'))](
                        Opening& opening, dbq::Connection& connection) {
    opening.open(connection);
    // It may be running again, after a lock.
    if (opening.made || (!dynamic && !opening.queues.empty())) return;
    check_room(room);
    opening.address = dbq::make_dynamic_queue(connection, prefix, opening.address, opening.user, gateway);
    opening.made = true;
    opening.open(connection);
  };
  begin(
      std::make_shared<Opening>(Opening{
          client_.seat().user,
          dynamic ? channel["TMPMODEL"] : stored_address(or_empty(pn_terminus_get_address(remote))).substr(0, 100),
          access, work}),
      std::move(opened));
}

void Link::open_topic(std::function<Queues(dbq::Connection&)> find, bool makes_queue,
                      std::function<void(const Queues&)> opened) {
  const auto work = [find = std::move(find), makes_queue,
                     room = client_.gateway.temporary_queues < limits::temporary_queues](
                        Opening& opening, dbq::Connection& connection) {
    check_room(room || !makes_queue);
    opening.queues = find(connection);
    opening.made = makes_queue;
  };
  begin(std::make_shared<Opening>(Opening{.work = work}), std::move(opened));
}

void Link::open_temporary_topic(std::function<void(const Queues&)> opened) {
  topic_ = made_topic_ = std::string(temporary_topic_prefix) + upper_case(security::random_hex());
  told_address_ = topic_scheme + made_topic_;
  client_.temporary_topics.insert(made_topic_);
  const auto check = [subscriber = dbq::Subscriber{client_.seat().user, made_topic_}](dbq::Connection& connection) {
    dbq::check_subscriber(connection, subscriber);
    return Queues{};
  };
  open_topic(check, false, std::move(opened));
}

void Link::begin(const std::shared_ptr<Opening>& opening, std::function<void(const Queues&)> opened) {
  const auto work = [opening](dbq::Connection& connection) { opening->work(*opening, connection); };
  const auto done = [&client = client_, weak = weak_from_this(), opening,
                     opened = std::move(opened)](const std::optional<Error>& failure) {
    const auto self = weak.lock();
    const bool wanted = self && self->stage_ != Stage::ended;
    if (opening->made && !failure && dbq::is_temporary(opening->queues[0].id)) {
      const dbq::QueueId id = opening->queues[0].id;
      if (!wanted)
        return client.tidy([id](dbq::Connection& connection) { dbq::leave_temporary_queue(connection, id); },
                           false);
      self->made_ = id;
      client.temporary_queues.insert(id);
      ++client.gateway.temporary_queues;
    }
    if (!wanted) return;
    opening->log_refusal(client, failure);
    if (failure) return self->refuse(refusal_for(*failure));
    self->address_ = opening->address;
    if (opening->made && !opening->address.empty()) self->told_address_ = opening->address;
    opened(opening->queues);
  };
  client_.call({work, done});
}

void Link::open_again(const char* access, std::function<void(dbq::Connection&)> instead) {
  const auto opening = std::make_shared<Opening>(Opening{client_.seat().user, address_, access});
  client_.call(
      {instead ? std::move(instead) : [opening](dbq::Connection& connection) { opening->open(connection); },
       [weak = weak_from_this(), opening](const std::optional<Error>& failure) {
         const auto self = weak.lock();
         if (!self || !failure || failure->sqlstate() != sqlstate_of("not_authorized")) return;
         opening->log_refusal(self->client_, failure);
         self->refuse(refusal_for(*failure));
       }});
}

void Link::accept() {
  const Seat& seat = client_.seat();
  const auto limit = [](const mqsc::Object& object) {
    return object.number("MAXMSGL") == 0 ? dbq::longest_body_bytes
                                         : static_cast<std::size_t>(object.number("MAXMSGL"));
  };
  longest_body_ = std::min({limit(seat.channel), limit(seat.manager), dbq::longest_body_bytes});
  pn_terminus_copy(pn_link_source(native_), pn_link_remote_source(native_));
  pn_terminus_copy(pn_link_target(native_), pn_link_remote_target(native_));
  if (!told_address_.empty())
    pn_terminus_set_address(pn_link_is_sender(native_) ? pn_link_source(native_) : pn_link_target(native_),
                            told_address_.c_str());
  pn_link_set_snd_settle_mode(native_, pn_link_remote_snd_settle_mode(native_));
  if (pn_link_is_sender(native_)) {
    pn_link_set_rcv_settle_mode(native_, pn_link_remote_rcv_settle_mode(native_));
  } else {
    pn_link_set_max_message_size(native_, longest_body_ + limits::bytes_beside_a_body);
  }
  pn_link_open(native_);
  stage_ = Stage::open;
  trace_opening(std::nullopt);
  client_.wake();
}

std::optional<Refusal> Link::check_length(std::size_t body_bytes) const {
  if (body_bytes <= longest_body_) return std::nullopt;
  const bool channels = std::cmp_equal(longest_body_, client_.seat().channel.number("MAXMSGL"));
  return Refusal{channels ? MqReason::msg_too_big_for_channel : MqReason::msg_too_big_for_q_mgr,
                 fmt::format("a message is longer than the {}'s limit of {} bytes",
                             channels ? "channel" : "queue manager", longest_body_)};
}

void Link::refuse(const Refusal& refusal) {
  if (stage_ == Stage::ended) return;
  if (stage_ == Stage::attaching) {
    trace_opening(refusal);
    // An attach with no terminus tells the client that a detach follows.
    pn_terminus_set_type(pn_link_is_sender(native_) ? pn_link_source(native_) : pn_link_target(native_),
                         PN_UNSPECIFIED);
    pn_link_open(native_);
  }
  end({}, refusal);
  set_condition(pn_link_condition(native_), refusal);
  // After the outcomes of what it had sent.
  client_.then([weak = weak_from_this()] {
    if (const auto self = weak.lock()) pn_link_close(self->native_);
  });
}

void Link::trace_opening(const std::optional<Refusal>& refusal) {
  const bool gives = pn_link_is_sender(native_);
  const std::string asked =
      or_empty(pn_terminus_get_address(gives ? pn_link_remote_source(native_) : pn_link_remote_target(native_)));
  // Other links, such as a coordinator's, open no object.
  if (!client_.seat().channel.receives())
    object_ = topic_ ? topic_scheme + *topic_ : address_.empty() ? asked.substr(0, 100) : address_;
  if (!object_.empty())
    client_.activity().note(topic_ && gives ? trace::Verb::sub : trace::Verb::open, object_, refusal);
}

void Link::end(const Ending& ending, const std::optional<Refusal>& refusal) {
  const Stage before = std::exchange(stage_, Stage::ended);
  if (before == Stage::ended) return;
  // Its messages are about to go with it, and need not be counted or set aside.
  on_end(made_ && !shares_queue_ ? Ending{} : ending);
  if (made_) leave_temporary_queue();
  client_.temporary_topics.erase(made_topic_);
  if (before == Stage::attaching || object_.empty() || !client_.activity().on()) return;
  // After the outcomes of what it had sent.
  client_.then([&client = client_, object = object_, refusal] {
    client.activity().note(trace::Verb::close, object, refusal);
  });
}

// A subscription's queue may be long.
void Link::leave_temporary_queue() {
  client_.temporary_queues.erase(client_.temporary_queues.find(*made_));
  --client_.gateway.temporary_queues;
  client_.tidy([id = *made_](dbq::Connection& connection) { dbq::leave_temporary_queue(connection, id); },
               topic_.has_value());
}

}  // namespace tpmon::gateway
