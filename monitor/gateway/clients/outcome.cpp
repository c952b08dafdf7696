#include "monitor/gateway/clients/outcome.hpp"

#include "monitor/gateway/clients/transactions.hpp"
#include "monitor/gateway/message.hpp"

namespace tpmon::gateway {
namespace {

struct DeliveryState {
  std::uint64_t code = 0;
  std::string error;
  bool is_undeliverable = false;
  std::string annotations;  // An encoded map.
};

std::string_view item_at(std::string_view list, std::size_t place) {
  const std::vector<std::string_view> items = items_of(list);
  return place < items.size() ? items[place] : encoded_null;
}

// Proton leaves it as data: the transaction's id, and then the outcome.
DeliveryState state_in_transaction(pn_disposition_t* remote) {
  const std::string state = encode_value(pn_disposition_data(remote));
  const auto [descriptor, fields] = described_parts(item_at(state, 1));
  if (describes(descriptor, PN_ACCEPTED, "amqp:accepted:list")) return {PN_ACCEPTED};
  if (describes(descriptor, PN_RELEASED, "amqp:released:list")) return {PN_RELEASED};
  if (describes(descriptor, PN_REJECTED, "amqp:rejected:list"))
    return {PN_REJECTED,
            std::string(content_of(item_at(described_parts(item_at(fields, 0)).second, 1)).value_or(""))};
  if (!describes(descriptor, PN_MODIFIED, "amqp:modified:list")) return {};
  return {PN_MODIFIED, "", unsigned_of(item_at(fields, 1)) == 1, std::string(item_at(fields, 2))};
}

DeliveryState state_of(pn_delivery_t* delivery) {
  pn_disposition_t* remote = pn_delivery_remote(delivery);
  const std::uint64_t code = pn_delivery_remote_state(delivery);
  if (code == transactional_state) return state_in_transaction(remote);
  if (code == PN_REJECTED) return {code, or_empty(pn_condition_get_description(pn_disposition_condition(remote)))};
  if (code != PN_MODIFIED) return {code};
  return {code, "", pn_disposition_is_undeliverable(remote), encode_value(pn_disposition_annotations(remote))};
}

}  // namespace

std::optional<ReceiverOutcome> outcome_of(pn_delivery_t* delivery) {
  using Kind = Settlement::Kind;
  const DeliveryState state = state_of(delivery);
  switch (state.code) {
    case PN_ACCEPTED: return {{Kind::accepted}};
    case PN_RELEASED: return {{Kind::released}};
    case PN_MODIFIED:
      // It may not be offered to that receiver again, and there may be no other.
      if (state.is_undeliverable)
        return {{Kind::rejected, "its receiver found it undeliverable", stored_annotations(state.annotations)}};
      return {{Kind::failed, "its receiver could not process it", stored_annotations(state.annotations)}};
    case PN_REJECTED:
      return {{Kind::rejected, state.error.empty() ? "its receiver rejected it" : state.error.substr(0, 2000)}};
    default:
      if (pn_delivery_settled(delivery)) return {{Kind::failed, "its receiver settled it with no outcome"}};
      return std::nullopt;
  }
}

}  // namespace tpmon::gateway
