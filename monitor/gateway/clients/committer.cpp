#include "monitor/gateway/clients/committer.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "base/sqlstates.hpp"

namespace tpmon::gateway {
namespace {

using Kind = Settlement::Kind;

void queue_settlements(dbq::Pipeline& pipeline, std::span<const Work> works) {
  std::map<std::tuple<dbq::QueueId, Kind, bool, std::string>, std::vector<dbq::Seq>> alike;
  for (const Work& work : works) {
    for (const Settlement& each : work.settlements) {
      if (each.kind != Kind::released)
        alike[{each.queue, each.kind, work.is_transaction, each.error}].push_back(each.seq);
    }
  }
  for (auto& [key, seqs] : alike) {
    const auto& [queue, kind, in_transaction, error] = key;
    std::ranges::sort(seqs);
    if (kind == Kind::accepted) {
      dbq::queue_acknowledge(pipeline, queue, seqs, in_transaction);
    } else {
      dbq::queue_back_out(pipeline, queue, seqs, pipeline.connection().storable(error), kind == Kind::rejected);
    }
  }
}

void queue_puts(dbq::Pipeline& pipeline, std::span<const Work> works) {
  std::vector<const dbq::Sent*> run;
  const std::string* user = nullptr;
  for (const Work& work : works) {
    if (work.refusal) continue;
    for (const dbq::Sent& sent : work.puts) {
      if (user != nullptr && (*user != work.user || !sent.goes_with(*run.front())))
        dbq::queue_put_sent(pipeline, *user, std::exchange(run, {}));
      user = &work.user;
      run.push_back(&sent);
    }
  }
  if (user != nullptr) dbq::queue_put_sent(pipeline, *user, run);
}

std::optional<Error> try_to_commit(dbq::Pipeline& pipeline, std::span<const Work> works) {
  try {
    pipeline.commit_together([&] {
      // First, so that the puts may use the room.
      queue_settlements(pipeline, works);
      queue_puts(pipeline, works);
    });
    return std::nullopt;
  } catch (const Error& error) {
    if (error.reason() == Reason::unreachable) throw;
    pipeline.roll_back();
    return error;
  }
}

// Halves a failed run until the work at fault stands alone.
class Committer {
 public:
  explicit Committer(dbq::Pipeline& pipeline) : pipeline_(pipeline) {}

  void commit(std::span<Work> works) {
    constexpr int most_tries = 5;
    for (Work& work : obstacles_.empty() ? std::span<Work>() : works) {
      if (const auto known = obstacles_.find(way_of(work)); known != obstacles_.end()) work.refusal = known->second;
    }
    if (std::ranges::all_of(works, needs_nothing)) return;
    for (int tries = 1;; ++tries) {
      const std::optional<Error> failure = try_to_commit(pipeline_, works);
      if (!failure) return;
      if (works.size() > 1) {
        commit(works.first(works.size() / 2));
        return commit(works.subspan(works.size() / 2));
      }
      const bool raced = failure->reason() == Reason::contention ||
                         (failure->sqlstate() == sqlstate_of("message_gone") && !works[0].is_transaction);
      if (!raced || tries == most_tries) return refuse(works[0], refusal_for(*failure));
    }
  }

 private:
  // The user, the address, the reply-to and, if the address may be a group, the key.
  using Way = std::optional<std::array<std::string, 4>>;

  [[nodiscard]] static Way way_of(const Work& work) {
    if (work.is_transaction || work.puts.size() != 1) return std::nullopt;
    const dbq::Sent& sent = work.puts[0];
    return {{work.user, sent.address, sent.reply_to, work.is_for_one_queue ? "" : sent.key}};
  }

  static bool needs_nothing(const Work& work) {
    return work.refusal || (work.puts.empty() && std::ranges::all_of(work.settlements, [](const Settlement& each) {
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
};

}  // namespace

void commit_all(dbq::Pipeline& pipeline, std::span<Work> works) {
  Committer(pipeline).commit(works);
}

}  // namespace tpmon::gateway
