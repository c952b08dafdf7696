#include "monitor/channel/committer.hpp"

#include <algorithm>
#include <map>

namespace tpmon::channel {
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
    pipeline.queue("BEGIN", {}, {dbq::Phase::commit});
    // First, so that the puts may use the room.
    queue_settlements(pipeline, works);
    queue_puts(pipeline, works);
    // Apart from the rest, since only a plain statement notices a commit that no standby has.
    pipeline.connection().script("COMMIT");
    return std::nullopt;
  } catch (const Error& error) {
    if (error.reason() == Reason::unreachable) throw;
    if (pipeline.in_transaction()) pipeline.connection().script("ROLLBACK");
    return error;
  }
}

}  // namespace

void commit_all(dbq::Pipeline& pipeline, std::span<Work> works) {
  constexpr int most_tries = 5;
  const auto only_releases = [](const Work& work) {
    return work.puts.empty() && std::ranges::all_of(work.settlements, [](const Settlement& each) {
             return each.kind == Kind::released;
           });
  };
  if (std::ranges::all_of(works, only_releases)) return;
  for (int tries = 1;; ++tries) {
    const std::optional<Error> failure = try_to_commit(pipeline, works);
    if (!failure) return;
    if (works.size() > 1) {
      commit_all(pipeline, works.first(works.size() / 2));
      return commit_all(pipeline, works.subspan(works.size() / 2));
    }
    const bool raced =
        failure->reason() == Reason::contention || (failure->sqlstate() == "TP102" && !works[0].is_transaction);
    if (raced && tries < most_tries) continue;
    works[0].refusal = refusal_for(*failure);
    return;
  }
}

}  // namespace tpmon::channel
