// A queue that is ordered by key: each lane serves the hands that the dispatcher deals it, and whatever waits holds
// up only its key.

#include <algorithm>

#include "base/sqlstates.hpp"
#include "monitor/worker/key_dispatcher.hpp"
#include "monitor/worker/supply.hpp"

namespace tpmon::worker {
namespace {

class KeySupply final : public Supply {
 public:
  KeySupply(Scheduler& scheduler, const Scheduler::Turn& turn, dbq::QueueReader& reader)
      : scheduler_(scheduler),
        turn_(turn),
        dispatcher_(*turn.plan->dispatcher),
        memory_(turn.lane.memory),
        deal_(memory_.deal),
        reader_(reader) {
    if (std::exchange(memory_.dealer, turn.plan->dispatcher).lock() != turn.plan->dispatcher) deal_.reset();
    memory_.blocked = false;
    keeps_deal_ = deal_.has_value();
    dispatcher_.note_turn();
  }

  std::optional<TurnEnd> read() override {
    messages_ = {};
    // A failure is judged by the lane that met it.
    if (!std::exchange(keeps_deal_, false) && !is_pending()) give_back();
    if (!deal_) {
      if (std::exchange(has_read_, true) && scheduler_.should_yield(turn_)) return TurnEnd{};
      if (auto end = take_deal()) return end;
    }
    return enter(deal());
  }
  [[nodiscard]] Messages messages() const override { return messages_; }
  Messages allowed(Messages messages) override { return messages; }
  [[nodiscard]] std::optional<int> read_ahead() const override { return std::nullopt; }

  void note_taken(std::size_t count) override {
    dispatcher_.note_taken(deal(), count);
    auto& cards = deal().hand.cards;
    cards.erase(cards.begin(), cards.begin() + static_cast<std::ptrdiff_t>(count));
  }

  void regroup(Regroup how, const services::Failure& failure, Messages batch) override {
    if (how == Regroup::split) dispatcher_.run_alone(batch[failure.message.value_or(0)].seq);
    if (how == Regroup::run_singly) {
      for (const dbq::Message& message : batch) dispatcher_.run_alone(message.seq);
    }
    if (failure.statement && failure.statement->sqlstate() == sqlstate_of("deadlock")) dispatcher_.note_deadlock();
  }

  int uncharged() override { return dispatcher_.uncharged(deal(), head_key()); }
  void set_uncharged(int count) override { dispatcher_.set_uncharged(deal(), head_key(), count); }

  std::optional<TurnEnd> wait(const Wait& wait) override {
    const Clock::time_point until = Clock::now() + wait.delay;
    // It is likely to fail again, and should then take no other message with it.
    dispatcher_.run_alone(messages_.front().seq);
    if (wait.whole_queue) {
      dispatcher_.pause_all(until, wait.blocked);
      return TurnEnd{TurnEnd::Next::rest, wait.delay};
    }
    const bool obstructed = !wait.charged || (wait.blocked && wait.delay <= longest_worth_waiting);
    if (obstructed) dispatcher_.note_obstruction(wait.blocked ? hopeless_after : 1, scheduler_.progress());
    dispatcher_.pause(deal(), head_key(),
                      {obstructed ? dbq::Pause::Kind::obstructed : dbq::Pause::Kind::asked, until});
    memory_.blocked = false;
    return std::nullopt;
  }

  bool note_hold() override {
    dispatcher_.pause(deal(), head_key(), {dbq::Pause::Kind::held});
    give_back();
    return std::cmp_greater(dispatcher_.held_keys(), turn_.plan->queue.max_held_keys);
  }

  void end_turn(const std::optional<TurnEnd>& end) override {
    // Its transaction may have committed, or may still be running.
    if (!end && deal_) dispatcher_.end_tenure(*deal_);
    if (end && end->keeps_messages && deal_) return;
    give_back();
  }

 private:
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): there is one whenever there are messages.
  Deal& deal() { return *deal_; }
  const std::string& head_key() { return deal().hand.keys[deal().hand.cards.front().key]; }

  [[nodiscard]] bool is_pending() const {
    return deal_ && memory_.pending && !deal_->hand.cards.empty() &&
           deal_->hand.cards.front().seq == memory_.pending->seq;
  }

  void give_back() {
    const bool to_judge = is_pending();
    if (auto pending = std::exchange(memory_.pending, std::nullopt); pending && to_judge)
      dispatcher_.keep_pending(std::move(*pending));
    if (const auto deal = std::exchange(deal_, std::nullopt)) dispatcher_.give_back(*deal);
  }

  std::optional<TurnEnd> take_deal() {
    const int most = memory_.batch_size.most(turn_.plan->queue.service.batch);
    KeyDispatcher::Offer offer =
        dispatcher_.deal(reader_.pipeline(), turn_.plan->source, most, scheduler_.progress());
    memory_.blocked = offer.blocked;
    if (!offer.deal) return offer.end;
    if (offer.wants_help) scheduler_.wake_another(turn_);
    deal_ = std::move(offer.deal);
    memory_.pending = dispatcher_.take_pending(deal_->hand.cards.front().seq);
    return std::nullopt;
  }

  std::optional<TurnEnd> enter(Deal& deal) {
    const dbq::Entry entry = dbq::enter_keys(reader_, KeyDispatcher::token_of(deal), deal.hand);
    const bool may_run = entry.standing == dbq::Standing::current && entry.read == dbq::ReadState::ready;
    if (may_run && entry.held.empty()) drop_missing(deal);
    // A process's own transaction keeps its messages.
    const auto keep_from_expiring = [&] { return turn_.plan->processes || dbq::keep_from_expiring(reader_); };
    if (may_run && entry.held.empty() && !reader_.messages().empty() && keep_from_expiring()) {
      messages_ = reader_.messages();
      return std::nullopt;
    }
    reader_.roll_back();
    if (entry.standing == dbq::Standing::stale) dispatcher_.end_tenure(deal);
    if (entry.read == dbq::ReadState::outdated) return TurnEnd{TurnEnd::Next::replan};
    if (!may_run)
      return TurnEnd{TurnEnd::Next::rest,
                     entry.standing == dbq::Standing::stale ? pause_when_stale : pause_when_taken};
    // After its release the head runs again, whatever became of it before.
    if (is_pending() && std::ranges::count(entry.held, head_key()) > 0) memory_.pending.reset();
    for (const std::string& key : entry.held) dispatcher_.pause(deal, key, {dbq::Pause::Kind::held});
    give_back();
    return std::nullopt;
  }

  // Those that have expired or been skipped since the dispatcher met them.
  void drop_missing(Deal& deal) {
    const Messages found = reader_.messages();
    std::erase_if(deal.hand.cards, [&](const dbq::Hand::Card& card) {
      const bool looked_for = !reader_.cut_short() || card.seq < found.back().seq;
      return looked_for && !std::ranges::binary_search(found, card.seq, {}, &dbq::Message::seq);
    });
  }

  Scheduler& scheduler_;
  const Scheduler::Turn& turn_;
  KeyDispatcher& dispatcher_;
  LaneMemory& memory_;
  std::optional<Deal>& deal_;
  dbq::QueueReader& reader_;
  Messages messages_;
  bool keeps_deal_ = false;
  bool has_read_ = false;
};

}  // namespace

std::unique_ptr<Supply> key_supply(Scheduler& scheduler, const Scheduler::Turn& turn, dbq::QueueReader& reader) {
  return std::make_unique<KeySupply>(scheduler, turn, reader);
}

}  // namespace tpmon::worker
