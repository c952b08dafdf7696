#include "monitor/gateway/store/backlog.hpp"

#include <algorithm>

namespace tpmon::gateway {
namespace {

constexpr Room largest_small_work{200, 128 << 10};

}  // namespace

std::size_t Backlog::rows_of(const Work& work) const {
  const std::size_t publications = std::ranges::count_if(work.puts, &dbq::Sent::is_publication);
  return work.settlements.size() + work.puts.size() + publications * (std::max<std::size_t>(fan_out, 1) - 1);
}

// A publication never shares a commit, since its topic may have gained any number of subscriptions.
Pace Backlog::pace_of(const Work& work) const {
  const bool publishes = std::ranges::any_of(work.puts, &dbq::Sent::is_publication);
  if (rows_of(work) > largest_small_work.rows ||
      work.bytes() * (publishes ? std::max<std::size_t>(fan_out, 1) : 1) > largest_small_work.bytes)
    return Pace::large;
  return publishes ? Pace::small : Pace::shared;
}

Pace Backlog::pace() const {
  if (std::holds_alternative<Marker>(jobs.front())) return Pace::marker;
  if (lock_waits > 0) return Pace::waiting;
  if (const Call* call = std::get_if<Call>(&jobs.front())) return call->is_large ? Pace::large : Pace::small;
  return pace_of(std::get<Work>(jobs.front()));
}

Room Backlog::take_works(std::vector<Work>& works, Room room) {
  const Pace first = pace();
  Room used;
  do {
    Work& work = works.emplace_back(std::get<Work>(std::move(jobs.front())));
    jobs.pop_front();
    if (broken && !work.puts.empty()) work.refusal = broken;
    used.rows += rows_of(work);
    used.bytes += work.bytes();
  } while (first != Pace::waiting && used.rows < room.rows && used.bytes < room.bytes && !jobs.empty() &&
           std::holds_alternative<Work>(jobs.front()) && pace() <= first);
  return used;
}

}  // namespace tpmon::gateway
