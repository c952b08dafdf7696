#include "monitor/gateway/clients/multicast_control_link.hpp"

#include <nlohmann/json.hpp>

#include "base/amqp/addresses.hpp"
#include "base/amqp/sections.hpp"
#include "base/text.hpp"
#include "base/values.hpp"
#include "dbq/mq/topics.hpp"
#include "monitor/admin/events.hpp"
#include "monitor/gateway/clients/client.hpp"

namespace tpmon::gateway {

bool MulticastControlLink::is_wanted(pn_link_t* native) {
  pn_terminus_t* target = pn_link_remote_target(native);
  return has_capability(target, publisher_capability) || has_capability(target, subscriber_capability);
}

std::function<void(dbq::Connection&)> MulticastControlLink::asking(
    const std::shared_ptr<mqsc::Attributes>& terms) const {
  return [terms, user = client_.seat().user, topic = topic_.value_or(""), publishes = publishes_](
             dbq::Connection& connection) { *terms = dbq::multicast_terms(connection, user, topic, publishes); };
}

void MulticastControlLink::attach() {
  topic_ = topic_of(pn_link_remote_target(native_)).value_or("");
  publishes_ = has_capability(pn_link_remote_target(native_), publisher_capability);
  const auto terms = std::make_shared<mqsc::Attributes>();
  const auto find = [ask = asking(terms)](dbq::Connection& connection) {
    ask(connection);
    return Queues{};
  };
  open_topic(find, false, [this, terms](const Queues&) {
    terms_ = *terms;
    put_map(pn_link_properties(native_), terms_);
    start();
    if (publishes_) client_.publications.try_emplace(topic_scheme + *topic_);
    if (!terms_.empty() && terms_["COMMEV"] == "ENABLED") raise_event("MULTICAST_HANDLE_OPENED");
  });
}

// Also while it attaches, since that may have read the catalog before the change.
void MulticastControlLink::review() {
  if (stage_ == Stage::ended) return;
  const auto terms = std::make_shared<mqsc::Attributes>();
  const auto compare = [weak = weak_from_this(), this, terms](const std::optional<Error>& failure) {
    if (weak.expired()) return;
    if (!failure && *terms != terms_)
      refuse({MqReason::object_changed, "the topic's multicast settings have changed"});
    // That only keeps new subscribers out.
    if (failure && refusal_for(*failure).reason != MqReason::sub_inhibited) refuse(refusal_for(*failure));
  };
  const auto ask = asking(terms);
  client_.call({ask, compare});
}

// The messages so far and how many of them were lost, with a blank between.
void MulticastControlLink::on_message(pn_delivery_t* delivery, std::string_view bytes,
                                      const std::optional<Refusal>& /*too_long*/) {
  try {
    const std::vector<std::string> counts = split(body_of(split_message(bytes)).substr(0, 50), ' ');
    if (counts.size() != 2 || terms_.empty()) throw Error(Reason::usage, "it is not a multicast client's report");
    messages_ = parse_integer(counts[0], 0, INT64_MAX);
    const std::int64_t lost_before = std::exchange(lost_, parse_integer(counts[1], 0, INT64_MAX));
    if (lost_ > lost_before ? terms_["COMMEV"] != "DISABLED" : terms_["COMMEV"] == "ENABLED")
      raise_event(lost_ > lost_before ? "MULTICAST_LOSS" : "MULTICAST_STATISTICS");
    answer(delivery, std::nullopt);
  } catch (const Error& error) {
    answer(delivery, Refusal{MqReason::md_error, error.what()});
  }
}

void MulticastControlLink::raise_event(const char* reason) {
  client_.gateway.refusals.raise(
      admin::pubsub_event_queue,
      admin::multicast_event(*client_.gateway.config->policy, client_.seat().applicant, reason,
                             {{"UserIdentifier", client_.seat().user},
                              {"TopicString", *topic_},
                              {"Role", publishes_ ? "publisher" : "subscriber"},
                              {"CommInfoName", terms_["COMMINFO"]},
                              {"GroupAddress", terms_["GRPADDR"]},
                              {"Messages", messages_},
                              {"Lost", lost_}}));
}

void MulticastControlLink::on_end(const Ending& ending) {
  IncomingLink::on_end(ending);
  if (publishes_) client_.publications.erase(topic_scheme + *topic_);
}

void MulticastControlLink::report(Json& links) const {
  if (stage_ != Stage::open) return;
  if (publishes_) {
    links.push_back({{"TOPICSTR", *topic_},
                     {"NUMPUBS", messages_ + client_.publications[topic_scheme + *topic_]},
                     {"MCAST", terms_.empty() ? "NO" : "YES"}});
  } else {
    links.push_back({{"NAME", valid_utf8(or_empty(pn_link_name(native_)).substr(0, 100))},
                     {"MCMSGS", messages_},
                     {"MCLOST", lost_}});
  }
}

}  // namespace tpmon::gateway
