#pragma once

// Deals the messages of a queue that is ordered by key to its lanes. It has no thread: a lane that finds nothing
// ready reads more for all of them, on its own connection. Any thread may call it.

#include <map>
#include <memory>
#include <mutex>

#include "dbq/queue/key_calls.hpp"
#include "monitor/worker/lane.hpp"

namespace tpmon::worker {

// What a dispatcher has learnt since it fenced the others off. Any doubt is settled by beginning another.
struct Tenure;

class KeyDispatcher {
 public:
  // It reads no further while it has this many keys in memory.
  static constexpr std::size_t most_keys = 250'000;

  KeyDispatcher(int lanes, int batch);
  [[nodiscard]] bool fits(int lanes, int batch) const { return lanes == lanes_ && batch == batch_; }

  struct Offer {
    std::optional<Deal> deal;
    bool wants_help = false;  // Another lane should look too, for work or to keep watch.
    TurnEnd end;              // Without a deal.
    bool blocked = false;     // Nothing suggests that waiting will let any of its messages run.
  };
  // `progress` is the scheduler's.
  Offer deal(dbq::Pipeline& pipeline, const dbq::Source& source, int most, std::uint64_t progress);
  void give_back(const Deal& deal);
  // For a lane that begins a turn. Whoever was keeping watch may be that lane.
  void note_turn();
  // For a deal whose outcome is unknown, or whose dispatcher the database no longer knows.
  void end_tenure(const Deal& deal);
  [[nodiscard]] static const std::string& token_of(const Deal& deal);

  // These concern the key of a card. A pause begins when the deal is given back.
  void pause(const Deal& deal, const std::string& key, const dbq::Pause& pause);
  int uncharged(const Deal& deal, const std::string& key);
  void set_uncharged(const Deal& deal, const std::string& key, int count);
  // A key has failed again for something that waiting may never end. `weight` is in failures.
  void note_obstruction(int weight, std::uint64_t progress);
  // The first cards of the deal have left the queue.
  void note_taken(const Deal& deal, std::size_t count);
  std::size_t held_keys();

  // For trouble that no key can escape.
  void pause_all(Clock::time_point until, bool blocked);
  // Batches that span keys can deadlock on rows that the keys share, so fewer then run at once.
  void note_deadlock();

  // These outlast a tenure. A message that must run alone does so until it has left the queue or has been judged.
  void run_alone(dbq::Seq seq);
  void keep_pending(LaneMemory::Pending pending);
  std::optional<LaneMemory::Pending> take_pending(dbq::Seq seq);

 private:
  std::optional<TurnEnd> begin_tenure(dbq::Pipeline& pipeline, const dbq::Source& source);
  std::optional<TurnEnd> refill(dbq::Pipeline& pipeline, dbq::QueueId queue);
  std::optional<TurnEnd> refill_or_drop(dbq::Pipeline& pipeline, const dbq::Source& source);
  dbq::RefillRequest next_request(Tenure& tenure);
  [[nodiscard]] std::optional<Offer> hindrance();
  [[nodiscard]] bool needs_refill() const;
  [[nodiscard]] Offer nothing_ready(std::uint64_t progress);
  [[nodiscard]] bool is_probing() const;

  const int lanes_;
  const int batch_;
  std::mutex refilling_;  // Held over statements, and taken before the other.
  std::mutex mutex_;
  std::shared_ptr<Tenure> tenure_;
  bool watched_ = false;  // A lane has gone idle, so a put or the end of a pause will wake one.
  std::set<dbq::Seq> alone_;
  std::map<dbq::Seq, LaneMemory::Pending> pending_;

  Clock::time_point paused_until_;
  bool pause_is_blocked_ = false;

  int failed_retries_ = 0;  // Of obstructed keys, since one last succeeded.
  Clock::time_point probe_due_;
  std::pair<std::uint64_t, std::size_t>
      fruitless_;  // A value of the scheduler's progress, and the obstructions since.

  int most_out_;
  std::multiset<Clock::time_point> out_since_;
  Clock::duration calm_needed_;
  Clock::time_point calm_since_;
};

}  // namespace tpmon::worker
