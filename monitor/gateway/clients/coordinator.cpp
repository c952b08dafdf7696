#include "monitor/gateway/clients/coordinator.hpp"

#include <fmt/core.h>

#include "monitor/gateway/clients/client.hpp"
#include "monitor/gateway/limits.hpp"

namespace tpmon::gateway {

void Coordinator::attach() {
  start();
  pn_data_t* capabilities = pn_terminus_capabilities(pn_link_target(native_));
  pn_data_clear(capabilities);
  pn_data_fill(capabilities, "@T[sss]", PN_SYMBOL, "amqp:local-transactions", "amqp:multi-txns-per-ssn",
               "amqp:multi-ssns-per-txn");
}

void Coordinator::on_message(pn_delivery_t* delivery, std::string_view bytes,
                             const std::optional<Refusal>& /*too_long*/) {
  try {
    const std::vector<Section> sections = split_message(bytes);
    const auto body = std::ranges::find(sections, Section::Kind::value, &Section::kind);
    if (body == sections.end()) throw Error(Reason::usage, "the message has no value");
    const Data data = decode_value(body->value);
    pn_data_t* request = data.get();
    pn_data_enter(request);
    pn_data_next(request);
    const auto is = [&](std::uint64_t code, std::string_view name) {
      return pn_data_get_ulong(request) == code || view(pn_data_get_symbol(request)) == name;
    };
    const bool declares = is(0x31, "amqp:declare:list");
    if (!declares && !is(0x32, "amqp:discharge:list"))
      throw Error(Reason::usage, "it is neither a declare nor a discharge");
    pn_data_next(request);
    pn_data_enter(request);
    const bool has_id = pn_data_next(request) && !pn_data_is_null(request);
    if (declares && has_id) throw Error(Reason::usage, "tpmon has no distributed transactions");
    if (declares) return declare(delivery);
    const std::string id(view(pn_data_get_binary(request)));
    discharge(delivery, id, pn_data_next(request) && pn_data_get_bool(request));
  } catch (const Error& error) {
    answer(delivery, Refusal{MqReason::md_error, error.what()});
  }
}

void Coordinator::declare(pn_delivery_t* delivery) {
  constexpr std::uint64_t declared = 0x33;
  const std::optional<std::string> id = client_.transactions.declare();
  if (!id)
    return answer(delivery,
                  Refusal{MqReason::syncpoint_limit_reached,
                          fmt::format("the connection has its {} open transactions", limits::open_transactions)});
  open_.insert(*id);
  pn_data_fill(pn_disposition_data(pn_delivery_local(delivery)), "[z]", id->size(), id->data());
  answer(delivery, std::nullopt, declared);
}

void Coordinator::discharge(pn_delivery_t* delivery, const std::string& id, bool fail) {
  if (open_.erase(id) == 0)
    return answer(delivery, Refusal{MqReason::uow_not_available, "this link declared no such transaction"});
  const auto done = [weak = weak_from_this(), this, delivery](const std::optional<Refusal>& refusal) {
    if (!weak.expired()) answer(delivery, refusal);
  };
  if (!fail) return client_.transactions.commit(id, done);
  client_.transactions.roll_back(id, "its receiver rolled back");
  client_.commit({.done = [done](const Work&) { done(std::nullopt); }});
}

void Coordinator::on_end(const Ending& ending) {
  IncomingLink::on_end(ending);
  for (const std::string& id : std::exchange(open_, {}))
    client_.transactions.roll_back(
        id,
        ending.fault ? std::optional<std::string>("its receiver left with its transaction open") : std::nullopt);
}

}  // namespace tpmon::gateway
