#include "monitor/gateway/clients/transactions.hpp"

#include <fmt/core.h>

#include "monitor/gateway/clients/client.hpp"
#include "monitor/gateway/limits.hpp"

namespace tpmon::gateway {
namespace {

Refusal backed_out(const Refusal& cause) {
  return {MqReason::backed_out, "the transaction is rolled back: " + cause.describe(),
          std::make_shared<const Refusal>(cause)};
}

}  // namespace

std::optional<std::string> transaction_of(pn_delivery_t* delivery) {
  if (pn_delivery_remote_state(delivery) != transactional_state) return std::nullopt;
  pn_data_t* state = pn_disposition_data(pn_delivery_remote(delivery));
  pn_data_rewind(state);
  pn_data_next(state);
  pn_data_enter(state);
  pn_data_next(state);
  return std::string(view(pn_data_get_binary(state)));
}

std::optional<std::string> Transactions::declare() {
  if (open_.size() >= limits::open_transactions) return std::nullopt;
  return open_.try_emplace(std::to_string(++declared_)).first->first;
}

std::optional<Refusal> Transactions::check_size(const Open& open) const {
  const std::int64_t most = client_.seat().manager.number("MAXUMSGS");
  if (std::ssize(open.work.puts) + std::ssize(open.work.settlements) < most) return std::nullopt;
  return Refusal{MqReason::syncpoint_limit_reached,
                 fmt::format("a transaction may have MAXUMSGS({}) messages", most)};
}

std::optional<Refusal> Transactions::put(const std::string& id, dbq::Sent sent, std::optional<Refusal> refusal) {
  const auto found = open_.find(id);
  if (found == open_.end()) return Refusal{MqReason::uow_not_available, "the connection has no such transaction"};
  Open& open = found->second;
  if (!refusal) refusal = check_size(open);
  if (refusal) {
    if (!open.doom) open.doom = refusal;
    return refusal;
  }
  const std::size_t bytes = sizeof sent + sent.bytes() + sent.envelope.size();
  open.bytes += bytes;
  open.work.puts.push_back(std::move(sent));
  if (client_.hold(bytes)) return std::nullopt;
  return Refusal{MqReason::storage_not_available, "the transaction is too large"};
}

void Transactions::settle(const std::string& id, Settlement settlement) {
  const auto found = open_.find(id);
  if (found == open_.end())
    return give_back({settlement}, "its receiver settled it in a transaction that does not exist");
  Open& open = found->second;
  if (!open.doom) open.doom = check_size(open);
  const std::size_t bytes = sizeof settlement + settlement.error.size() + settlement.annotations.size();
  open.bytes += bytes;
  open.work.settlements.push_back(std::move(settlement));
  client_.hold(bytes);
}

void Transactions::give_back(std::vector<Settlement> settlements, const std::optional<std::string>& fault) {
  for (Settlement& each : settlements) {
    each.kind = fault ? Settlement::Kind::failed : Settlement::Kind::released;
    each.error = fault.value_or("");
    each.annotations.clear();
  }
  if (!settlements.empty()) client_.commit({.settlements = std::move(settlements)});
}

void Transactions::commit(const std::string& id, const std::function<void(const std::optional<Refusal>&)>& done) {
  if (const std::optional<Refusal> doom = open_.at(id).doom) {
    roll_back(id, backed_out(*doom).text);
    return done(backed_out(*doom));
  }
  Open open = std::move(open_.extract(id).mapped());
  client_.release(open.bytes);
  open.work.is_transaction = true;
  open.work.done = [this, done](const Work& ended) {
    const auto outcome = ended.refusal && !is_unknown(ended.refusal) ? backed_out(*ended.refusal) : ended.refusal;
    client_.activity().note(trace::Verb::cmit, {}, outcome);
    if (!outcome) return done(outcome);
    give_back(ended.settlements, outcome->text);
    // Its messages are back before its client hears.
    client_.then([done, outcome] { done(outcome); });
  };
  client_.commit(std::move(open.work));
}

void Transactions::roll_back(const std::string& id, const std::optional<std::string>& fault) {
  Open open = std::move(open_.extract(id).mapped());
  client_.release(open.bytes);
  client_.activity().note_rollback({}, fault.value_or(""));
  give_back(std::move(open.work.settlements), fault);
}

}  // namespace tpmon::gateway
