#include "services/client/multicast_control_link.hpp"

#include <fmt/core.h>

#include "base/amqp/addresses.hpp"
#include "base/amqp/encoding.hpp"
#include "base/values.hpp"
#include "definitions/mqsc/comminfo.hpp"

namespace tpmon::client {
namespace {

using namespace amqp;

std::optional<multicast::Terms> terms_in(pn_data_t* map, const ReconnectingConnection& connection) try {
  const auto text = [&](const char* keyword) { return text_at(map, keyword); };
  const auto number = [&](const char* keyword) { return parse_integer(text(keyword), 0, 999'999'999); };
  if (text("GRPADDR").empty()) return std::nullopt;
  definitions::check_group_address(text("GRPADDR"));
  const std::string usual = connection.local_address() == "::1" ? "127.0.0.1" : connection.local_address();
  return multicast::Terms{
      .group = {.address = text("GRPADDR"),
                .port = static_cast<std::uint16_t>(number("PORT")),
                .heartbeat = std::chrono::milliseconds(std::max<std::int64_t>(10, number("MCHBINT"))),
                .history_bytes = number("MSGHIST") * 1024,
                .replays = text("NSUBHIST") == "ALL",
                .interface = connection.settings.interface.empty() ? usual : connection.settings.interface,
                .hops = connection.settings.hops,
                .kilobits_a_second = connection.settings.kilobits_a_second},
      .properties = text("MCPROP"),
      .ccsid = definitions::parse_ccsid(text("CCSID")),
      .encoding = definitions::parse_encoding(text("ENCODING")),
      .report_interval = std::chrono::seconds(number("MONINT")),
      .queued = text("QUEUED") == "YES",
      .bridged = text("BRIDGED") == "YES"};
} catch (const Error& error) {
  throw Refused(MqReason::group_address_error, std::string("the topic's COMMINFO is unsound: ") + error.what());
}

}  // namespace

void MulticastControlLink::attach(AmqpConnection& amqp) {
  pn_link_t* link = pn_sender(amqp.session(), name_.c_str());
  pn_terminus_set_address(pn_link_target(link), (topic_scheme + topic_).c_str());
  pn_data_put_symbol(pn_terminus_capabilities(pn_link_target(link)),
                     bytes_of(publishes_ ? publisher_capability : subscriber_capability));
  amqp.attach(link);
  link_ = link;
  terms = terms_in(pn_link_remote_properties(link), connection_);
  reported_at_ = Clock::now();
}

void MulticastControlLink::serve(AmqpConnection& amqp) {
  while (!refusal) {
    try {
      if (link_ != nullptr && (pn_link_state(link_) & PN_REMOTE_CLOSED) != 0)
        amqp.detach(std::exchange(link_, nullptr), true);
      if (link_ == nullptr) attach(amqp);
      if (terms && Clock::now() >= reported_at_ + terms->report_interval) report(amqp);
      return;
    } catch (const Refused& refused) {
      if (ends_connection(amqp, refused)) throw;
      if (refused.code != MqReason::object_changed) refusal = refused;
    }
  }
}

void MulticastControlLink::report(AmqpConnection& amqp) {
  if (!terms || terms->report_interval.count() == 0 || pn_link_credit(link_) <= 0) return;
  std::string counts;
  append_section(counts, Section::Kind::data, false, fmt::format("{} {}", messages, lost));
  pn_delivery_settle(amqp.send(link_, counts));
  reported_at_ = Clock::now();
}

void MulticastControlLink::close(AmqpConnection& amqp) {
  if (link_ == nullptr) return;
  report(amqp);
  amqp.detach(std::exchange(link_, nullptr), false);
}

}  // namespace tpmon::client
