#include "monitor/gateway/store/committer.hpp"

#include <algorithm>
#include <array>
#include <deque>
#include <map>
#include <set>

#include "base/sqlstates.hpp"

namespace tpmon::gateway {
namespace {

using Kind = Settlement::Kind;

void queue_settlements(dbq::Pipeline& pipeline, std::span<const Work> works) {
  std::map<std::tuple<dbq::QueueId, Kind, bool, std::string, std::string>, std::vector<dbq::Seq>> alike;
  for (const Work& work : works) {
    for (const Settlement& each : work.settlements) {
      if (each.kind != Kind::released && !work.met_lock)
        alike[{each.queue, each.kind, work.is_transaction, each.error, each.annotations}].push_back(each.seq);
    }
  }
  for (auto& [key, seqs] : alike) {
    const auto& [queue, kind, in_transaction, error, annotations] = key;
    std::ranges::sort(seqs);
    if (kind == Kind::accepted) {
      dbq::queue_acknowledge(pipeline, queue, seqs, in_transaction);
    } else {
      dbq::queue_back_out(pipeline, queue, seqs, pipeline.connection().storable(error),
                          kind == Kind::rejected ? "rejected"
                          : kind == Kind::failed ? "failed"
                                                 : "suspected",
                          annotations);
    }
  }
}

// Only a publication needs more of its author than the user.
void queue_puts(dbq::Pipeline& pipeline, std::span<const Work> works, std::deque<dbq::Result>& fan_outs) {
  std::vector<const dbq::Sent*> run;
  const dbq::Author* author = nullptr;
  const auto end_run = [&] {
    dbq::queue_put_sent(pipeline, *author, run, run.front()->is_publication() ? &fan_outs.emplace_back() : nullptr);
    run.clear();
  };
  for (const Work& work : works) {
    if (work.refusal || work.met_lock) continue;
    for (const dbq::Sent& sent : work.puts) {
      if (author != nullptr && (!sent.goes_with(*run.front()) || author->user != work.author->user ||
                                (author != work.author.get() && sent.is_publication())))
        end_run();
      author = work.author.get();
      run.push_back(&sent);
    }
  }
  if (author != nullptr) end_run();
}

// Halves a failed run until the work at fault stands alone.
class Committer {
 public:
  explicit Committer(dbq::Pipeline& pipeline) : pipeline_(pipeline) {}

  void commit(std::span<Work> works) {
    constexpr int most_tries = 5;
    for (Work& work : obstacles_.empty() && held_up_.empty() ? std::span<Work>() : works) {
      work.met_lock = held_up_.contains(work.author.get());
      const auto known = obstacles_.find(way_of(work));
      if (!work.met_lock && known != obstacles_.end()) work.refusal = known->second;
    }
    if (std::ranges::all_of(works, needs_nothing)) return;
    for (int tries = 1;; ++tries) {
      const std::optional<Error> failure = try_to_commit(works);
      if (!failure) return;
      // A client's works stand together.
      if (failure->sqlstate() == sqlstate_of("lock_timeout") && works.front().author == works.back().author) {
        held_up_.insert(works.front().author.get());
        for (Work& work : works) work.met_lock = true;
        return;
      }
      if (works.size() > 1) {
        commit(works.first(works.size() / 2));
        return commit(works.subspan(works.size() / 2));
      }
      const bool raced = failure->reason() == Reason::contention ||
                         (failure->sqlstate() == sqlstate_of("message_gone") && !works[0].is_transaction);
      if (!raced || tries == most_tries) return refuse(works[0], refusal_for(*failure));
    }
  }

  [[nodiscard]] std::optional<std::size_t> widest_fan_out() const {
    std::optional<std::size_t> widest;
    for (const dbq::Result& each : fan_outs_) {
      if (each.rows() > 0) widest = std::max(widest.value_or(0), each.as<std::size_t>());
    }
    return widest;
  }

 private:
  std::optional<Error> try_to_commit(std::span<const Work> works) {
    try {
      pipeline_.commit_together([&] {
        // First, so that the puts may use the room.
        queue_settlements(pipeline_, works);
        queue_puts(pipeline_, works, fan_outs_);
      });
      return std::nullopt;
    } catch (const Error& error) {
      if (error.reason() == Reason::unreachable) throw;
      pipeline_.roll_back();
      return error;
    }
  }

  // The user, the address, the reply-to and, if the address may be a group, the key.
  using Way = std::optional<std::array<std::string, 4>>;

  [[nodiscard]] static Way way_of(const Work& work) {
    if (work.is_transaction || work.puts.size() != 1) return std::nullopt;
    const dbq::Sent& sent = work.puts[0];
    return {{work.author->user, sent.address, sent.reply_to, work.is_for_one_queue ? "" : sent.key}};
  }

  static bool needs_nothing(const Work& work) {
    return work.refusal || work.met_lock ||
           (work.puts.empty() && std::ranges::all_of(work.settlements, [](const Settlement& each) {
              return each.kind == Kind::released;
            }));
  }

  // What is in the way of one message is in the way of those behind it. Without this, a sender that ran into a full
  // queue would cost everybody two transactions for each of its messages.
  void refuse(Work& work, const Refusal& refusal) {
    work.refusal = refusal;
    const bool its_own_fault =
        refusal.reason == MqReason::msg_too_big_for_q || refusal.reason == MqReason::md_error;
    if (const Way way = way_of(work); way && !its_own_fault) obstacles_.emplace(way, refusal);
  }

  dbq::Pipeline& pipeline_;
  std::map<Way, Refusal> obstacles_;
  std::set<const dbq::Author*> held_up_;
  std::deque<dbq::Result> fan_outs_;
};

}  // namespace

std::optional<std::size_t> commit_all(dbq::Pipeline& pipeline, std::span<Work> works) {
  Committer committer(pipeline);
  committer.commit(works);
  return committer.widest_fan_out();
}

}  // namespace tpmon::gateway
