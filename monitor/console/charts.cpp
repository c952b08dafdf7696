#include "monitor/console/charts.hpp"

#include <cmath>
#include <nlohmann/json.hpp>
#include <set>
#include <thread>

#include "monitor/console/database_threads.hpp"

namespace tpmon::console {

using std::chrono::seconds;

void Charts::run(const supervisor::SideSetup& setup) {
  while (true) {
    try {
      dbq::Databases databases = open_databases(setup, seconds(30));
      for (admin::RateMeter meter;;) {
        const auto began = Clock::now();
        Json rows = admin::gather_queues(databases);
        meter.measure(rows);
        const auto pause = std::clamp<Clock::duration>(19 * (Clock::now() - began), seconds(2), seconds(60));
        record(rows, pause);
        std::this_thread::sleep_for(pause);
      }
    } catch (const Error&) {
      // The worker logs an outage, and the charts show it as a gap.
      std::this_thread::sleep_for(seconds(2));
    }
  }
}

void Charts::record(const Json& rows, Clock::duration pause) {
  constexpr std::size_t most_points = 250'000;
  Sample sample{Clock::now()};
  bool has_rates = false;
  for (const Json& row : rows) {
    const auto rate = [&](const char* name) { return row[name].is_null() ? 0.0 : row[name].get<double>(); };
    has_rates |= !row["in_per_s"].is_null();
    const Point point{row["depth"], rate("in_per_s"), rate("out_per_s")};
    if (row["forward_to"].is_null() && point.depth + point.in + point.out > 0) sample.queues[row["queue"]] = point;
  }
  // The first look on a connection has none yet.
  if (!has_rates) return;
  const std::lock_guard lock(mutex_);
  current_until_ = sample.at + 2 * pause + seconds(2);
  points_kept_ += sample.queues.size();
  samples_.push_back(std::move(sample));
  while (samples_.size() > 1 &&
         (points_kept_ > most_points || samples_.front().at < Clock::now() - std::chrono::minutes(30))) {
    points_kept_ -= samples_.front().queues.size();
    samples_.pop_front();
  }
}

void Charts::add_rates(Json& rows) const {
  const std::lock_guard lock(mutex_);
  for (Json& row : rows) {
    row["in_per_s"] = row["out_per_s"] = nullptr;
    if (Clock::now() > current_until_ || !row["forward_to"].is_null()) continue;
    const Point point =
        samples_.back().queues.contains(row["queue"]) ? samples_.back().queues.at(row["queue"]) : Point{};
    row["in_per_s"] = point.in;
    row["out_per_s"] = point.out;
  }
}

Json Charts::points(const std::vector<std::string>& queues, seconds span) const {
  const std::set<std::string> wanted(queues.begin(), queues.end());
  const auto now = Clock::now();
  Json all = Json::array();
  const std::lock_guard lock(mutex_);
  for (const Sample& sample : samples_) {
    if (sample.at < now - span) continue;
    Point sum;
    const auto add = [&](const Point& point) {
      sum = {sum.depth + point.depth, sum.in + point.in, sum.out + point.out};
    };
    if (wanted.size() == 1) {
      if (const auto found = sample.queues.find(queues[0]); found != sample.queues.end()) add(found->second);
    } else {
      for (const auto& [name, point] : sample.queues) {
        if (wanted.contains(name)) add(point);
      }
    }
    all.push_back(
        {std::round(std::chrono::duration<double>(now - sample.at).count() * 10) / 10, sum.depth, sum.in, sum.out});
  }
  return all;
}

}  // namespace tpmon::console
