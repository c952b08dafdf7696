#include "monitor/console/metrics.hpp"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "dbq/queue/dead_letters.hpp"
#include "monitor/admin/key_control.hpp"
#include "monitor/admin/queue_watch.hpp"
#include "monitor/console/database_threads.hpp"

namespace tpmon::console {
namespace {

using prometheus::MetricType;
using Labels = std::vector<prometheus::ClientMetric::Label>;

// Prometheus gives up after ten.
constexpr std::chrono::seconds database_patience{7};

class Families {
 public:
  prometheus::ClientMetric& add(const std::string& name, const char* help, MetricType type, const Labels& labels) {
    const auto [place, fresh] = places_.try_emplace(name, all_.size());
    if (fresh) all_.push_back({"tpmon_" + name, help, type, {}});
    prometheus::ClientMetric& metric = all_[place->second].metric.emplace_back();
    metric.label = labels;
    return metric;
  }
  template <class Number>
  void gauge(const std::string& name, const char* help, const Number& value, const Labels& labels = {}) {
    add(name, help, MetricType::Gauge, labels).gauge.value = static_cast<double>(value);
  }
  template <class Number>
  void counter(const std::string& name, const char* help, const Number& value, const Labels& labels = {}) {
    add(name + "_total", help, MetricType::Counter, labels).counter.value = static_cast<double>(value);
  }
  [[nodiscard]] std::string text() const { return prometheus::TextSerializer().Serialize(all_); }

 private:
  std::vector<prometheus::MetricFamily> all_;
  std::map<std::string, std::size_t> places_;
};

std::string text_of(const Json& value) {
  return value.is_null() ? "" : value.get<std::string>();
}

double number_of(const Json& value) {
  return value.is_null() ? 0 : value.get<double>();
}

void add_tally(Families& out, const worker::Tally& tally) {
  const Labels labels{{"queue", tally.queue.get()}, {"service", tally.service.get()}};
  out.counter("processed", "Messages that a service committed.", tally.processed, labels);
  out.counter("rollbacks", "Attempts that rolled back.", tally.rollbacks, labels);
  out.counter("dead_lettered", "Messages that this monitor made dead letters.", tally.dead, labels);
  out.counter("holds", "Keys that this monitor held.", tally.holds, labels);
  out.counter("stops", "Times that this monitor stopped a queue.", tally.stops, labels);
  auto& histogram =
      out.add("service_seconds", "The time of each transaction of a service.", MetricType::Histogram, labels)
          .histogram;
  histogram.sample_sum = static_cast<double>(tally.busy_ns) / 1e9;
  for (std::size_t i = 0; i < tally.transactions.size(); ++i) {
    histogram.sample_count += tally.transactions.at(i);
    histogram.bucket.push_back(
        {histogram.sample_count, i < worker::Tally::bounds_s.size() ? worker::Tally::bounds_s.at(i) : HUGE_VAL});
  }
}

void add_queue(Families& out, const Json& row) {
  Labels labels{{"queue", row["queue"]}, {"group", text_of(row["group"])}};
  if (!row["forward_to"].is_null())
    labels.insert(labels.end(), {{"bound_for", row["forward_to"]}, {"database", row["waits_in"]}});
  out.gauge("queue_depth", "Messages waiting.", row["depth"], labels);
  if (!row["capacity"].is_null()) out.gauge("queue_capacity", "The most that may wait.", row["capacity"], labels);
  out.gauge("queue_oldest_age_seconds", "The age of the head message.", number_of(row["oldest_age_s"]), labels);
  out.counter("queue_puts", "Sequence numbers drawn by puts.", number_of(row["last_seq"]), labels);
  out.gauge("queue_stopped", "1 if reading is stopped.", !row["stop_reason"].is_null(), labels);
  out.gauge("queue_blocked", "1 if something else holds up its messages.", !row["blocked_reason"].is_null(),
            labels);
  out.gauge("queue_inhibited", "1 if puts are refused.", !row["inhibit_reason"].is_null(), labels);
  if (row["ordering"] == "key") out.gauge("queue_held_keys", "Keys that are held.", row["held_keys"], labels);
  for (const Json& held : row["held"]) {
    // Anyone may read these, so a key is known by its head and not by its text.
    if (held["head_seq"].is_null()) continue;
    const Labels key{{"queue", row["queue"]}, {"head_seq", held["head_seq"].dump()}, {"held_by", held["held_by"]}};
    out.gauge("held_key_messages", "Messages waiting behind a held key.", held["messages"], key);
    out.gauge("held_key_age_seconds", "How long a key has been held.", held["age_s"], key);
  }
}

void add_stored(Families& out, dbq::Databases& databases) {
  std::set<Json> local;
  Json queues = admin::gather_queues(databases);
  // Each is a series.
  constexpr int most_keys_shown = 100;
  admin::add_held_keys(databases, queues, most_keys_shown);
  for (const Json& row : queues) {
    add_queue(out, row);
    local.insert(row["queue"]);
  }

  std::map<Labels, double> dead;
  for (const Json& row : dbq::find_dead(databases, {}).summary) {
    // Writers choose the other names, and each would be a series.
    const std::string origin = local.contains(row["queue"]) ? row["queue"] : "(other)";
    dead[{{"queue", origin}, {"reason", row["reason"]}}] += number_of(row["count"]);
  }
  for (const auto& [labels, count] : dead)
    out.gauge("dead_letters", "Dead letters, by origin and reason.", count, labels);
  for (const Json& row : dbq::channel_states(databases.manager())) {
    out.gauge("channel_state", "1 for the state that each channel is in.", 1,
              {{"channel", row["channel"]}, {"type", row["type"]}, {"state", row["state"]}});
  }
  for (const std::string& home : databases.homes()) {
    const Json oldest = dbq::oldest_transaction(databases.at(home));
    const Labels labels = home == dbq::manager_home ? Labels{} : Labels{{"database", home}};
    out.gauge("oldest_transaction_seconds", "The age of the oldest open transaction.", oldest["seconds"], labels);
    out.gauge("oldest_snapshot_transactions", "By how many transactions vacuum is held back.",
              oldest["transactions"], labels);
  }
}

// Empty if it is serving.
std::string obstacle(const worker::SharedState& shared) {
  if (shared.end_request >= dbq::EndRequest::normal) return "the monitor is ending";
  return shared.stage == worker::SharedState::Stage::serving ? "" : "the monitor is starting";
}

}  // namespace

Response metrics(const supervisor::SideSetup& setup) {
  Families out;
  bool up = true;
  try {
    dbq::Databases databases = open_databases(setup, patience);
    add_stored(out, databases);
  } catch (const Error&) {
    up = false;
  }
  worker::SharedState& shared = setup.shared;
  out.gauge("info", "The monitor's name and version.", 1,
            {{"monitor", setup.definitions.name}, {"version", TPMON_VERSION}});
  out.gauge("database_up", "1 if every database answered this scrape.", up);
  out.gauge("ready", "1 if the monitor is serving.", up && obstacle(shared).empty());
  out.counter("worker_deaths", "Times that the worker process died.", shared.worker_deaths);
  out.gauge("connections", "Open channel connections.", shared.connections);
  out.counter("connections_blocked", "Channel connections that were refused.", shared.connections_blocked);
  for (const worker::Tally& tally : shared.tallies.all()) add_tally(out, tally);
  return {200, out.text(), "text/plain; version=0.0.4; charset=utf-8"};
}

Response readiness(const supervisor::SideSetup& setup) {
  if (const std::string why = obstacle(setup.shared); !why.empty()) return {503, why + "\n"};
  try {
    dbq::Databases databases = open_databases(setup, patience);
    for (const std::string& home : databases.homes()) databases.at(home);
  } catch (const Error&) {
    // Anyone may ask, and the error names hosts and roles.
    return {503, "a database does not answer; the monitor's log says why\n"};
  }
  return {200, "ready\n"};
}

}  // namespace tpmon::console
