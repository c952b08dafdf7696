#include "monitor/supervisor/figures.hpp"

#include <nlohmann/json.hpp>
#include <numeric>

#include "dbq/catalog/figures.hpp"

namespace tpmon::supervisor {
namespace {

// In the order of counts_of().
constexpr std::array count_names{"processed", "rejected",     "failed",  "rollbacks", "holds",
                                 "stops",     "transactions", "wait_us", "service_us"};

}  // namespace

FigureKeeper::Counts FigureKeeper::counts_of(const worker::Tally& tally) {
  const std::uint64_t transactions =
      std::accumulate(tally.transactions.begin(), tally.transactions.end(), std::uint64_t{0});
  return {tally.processed, tally.rejected, tally.failed,  tally.rollbacks,     tally.holds,
          tally.stops,     transactions,   tally.wait_us, tally.busy_ns / 1000};
}

void FigureKeeper::gather() {
  // If the clock is set back, a minute that has been stored must not be begun again.
  minute_ = std::max(minute_, std::chrono::floor<std::chrono::minutes>(std::chrono::system_clock::now()));
  const auto tallies = tallies_.all();
  gathered_.resize(std::max(gathered_.size(), tallies.size()));
  for (std::size_t place = 0; place < tallies.size(); ++place) {
    worker::Tally& tally = tallies[place];
    const Counts counts = counts_of(tally);
    // A forwarder is no service.
    if (counts == gathered_[place] || tally.service.get().empty()) continue;
    Figures& figures = figures_[{minute_, place}];
    for (std::size_t kind = 0; kind < kinds_of_count; ++kind)
      figures.counts.at(kind) += counts.at(kind) - gathered_[place].at(kind);
    figures.longest_wait_us = std::max(figures.longest_wait_us, tally.longest_wait_us.exchange(0));
    figures.longest_service_us = std::max(figures.longest_service_us, tally.longest_busy_ns.exchange(0) / 1000);
    figures.is_stored = false;
    gathered_[place] = counts;
  }
}

void FigureKeeper::store(dbq::Connection& connection) {
  Json totals = Json::array();
  for (const auto& [where, figures] : figures_) {
    if (figures.is_stored || where.second >= tallies_.all().size()) continue;
    const worker::Tally& tally = tallies_.all()[where.second];
    Json& row = totals.emplace_back(Json{{"at", format_time(where.first)},
                                         {"queue", tally.queue.get()},
                                         {"service", tally.service.get()},
                                         {"longest_wait_us", figures.longest_wait_us},
                                         {"longest_service_us", figures.longest_service_us}});
    for (std::size_t kind = 0; kind < kinds_of_count; ++kind) row[count_names.at(kind)] = figures.counts.at(kind);
  }
  if (totals.empty()) return;
  try {
    if (run_.empty()) run_ = dbq::new_run_id(connection);
    dbq::store_figures(connection, run_, totals);
  } catch (const Error& error) {
    // The session is what makes the monitor count as running, so a full disk or a lock must not cost it.
    if (error.reason() == Reason::unreachable) throw;
    return;
  }
  std::erase_if(figures_, [&](const auto& each) { return each.first.first < minute_; });
  for (auto& [where, figures] : figures_) figures.is_stored = true;
}

}  // namespace tpmon::supervisor
