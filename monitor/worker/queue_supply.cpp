// A queue that keeps one order: its one lane reads from the head, and whatever waits holds up the rest.

#include <algorithm>

#include "monitor/worker/supply.hpp"

namespace tpmon::worker {
namespace {

class QueueSupply final : public Supply {
 public:
  QueueSupply(const Scheduler::Turn& turn, dbq::QueueReader& reader)
      : batch_(turn.plan->queue.service.batch), memory_(turn.lane.memory), reader_(reader) {
    // Messages that were parked meanwhile may have come back below the floor.
    if (std::exchange(memory_.revision, turn.plan->queue.revision) != turn.plan->queue.revision)
      memory_.floor.reset();
  }

  std::optional<TurnEnd> read() override {
    messages_ = {};
    if (const dbq::ReadState state = reader_.read(batch_size()); state != dbq::ReadState::ready) {
      reader_.roll_back();
      return state == dbq::ReadState::taken ? TurnEnd{TurnEnd::Next::rest, pause_when_taken}
                                            : TurnEnd{TurnEnd::Next::replan};
    }
    messages_ = reader_.messages();
    if (!messages_.empty()) return std::nullopt;
    reader_.commit(0);
    if (!reader_.reached_tail()) return std::nullopt;
    forget_trouble();
    memory_.singly_through = 0;
    return TurnEnd{.next = TurnEnd::Next::idle,
                   .empty_through = memory_.floor ? memory_.floor->clear_through() : std::nullopt};
  }
  [[nodiscard]] Messages messages() const override { return messages_; }

  Messages allowed(Messages messages) override {
    const dbq::Seq head = messages.front().seq;
    const bool singly = head <= memory_.singly_through;
    if (head >= memory_.singly_through) memory_.singly_through = 0;
    // The messages may have been read ahead, with the size that held then.
    messages = messages.first(std::min<std::size_t>(messages.size(), singly ? 1 : memory_.batch_size.most(batch_)));
    return {messages.begin(), std::find_if(messages.begin() + 1, messages.end(), [&](const dbq::Message& each) {
              return each.seq == memory_.comes_first || (memory_.pending && each.seq >= memory_.pending->seq);
            })};
  }
  [[nodiscard]] std::optional<int> read_ahead() const override { return batch_size(); }

  void note_taken(std::size_t /*count*/) override { forget_trouble(); }

  void regroup(Regroup how, const services::Failure& failure, Messages batch) override {
    if (how == Regroup::split) memory_.comes_first = batch[failure.message.value_or(0)].seq;
    if (how == Regroup::run_singly) memory_.singly_through = batch.back().seq;
  }

  int uncharged() override { return memory_.uncharged; }
  void set_uncharged(int count) override { memory_.uncharged = count; }

  std::optional<TurnEnd> wait(const Wait& wait) override {
    // A waiting message is looked at this often, in case it has expired or been skipped.
    constexpr std::chrono::milliseconds longest_rest = std::chrono::seconds(1);
    return TurnEnd{TurnEnd::Next::rest, std::min(wait.delay, longest_rest)};
  }
  bool note_hold() override { return false; }
  void end_turn(const std::optional<TurnEnd>& /*end*/) override {}

 private:
  [[nodiscard]] int batch_size() const { return memory_.singly_through > 0 ? 1 : memory_.batch_size.most(batch_); }

  void forget_trouble() {
    memory_.uncharged = 0;
    memory_.blocked = false;
    memory_.last_wait.clear();
  }

  const int batch_;
  LaneMemory& memory_;
  dbq::QueueReader& reader_;
  Messages messages_;
};

}  // namespace

std::unique_ptr<Supply> queue_supply(const Scheduler::Turn& turn, dbq::QueueReader& reader) {
  return std::make_unique<QueueSupply>(turn, reader);
}

}  // namespace tpmon::worker
