#include "monitor/gateway/catalog_follower.hpp"

#include "base/log.hpp"
#include "dbq/mq/objects.hpp"
#include "monitor/admin/policy.hpp"

namespace tpmon::gateway {

void CatalogFollower::submit(std::function<void(dbq::Connection&)> job) {
  const std::lock_guard lock(mutex_);
  jobs_.push_back(std::move(job));
  bell_.ring();
}

void CatalogFollower::run(dbq::Connection& connection, const Hooks& hooks) {
  dbq::GatewayNews known;
  Clock::time_point rested;
  Clock::time_point tidy_due = Clock::now() + std::chrono::seconds(10);
  while (true) {
    std::vector<std::function<void(dbq::Connection&)>> jobs;
    {
      const std::lock_guard lock(mutex_);
      jobs.swap(jobs_);
    }
    connection.notifications();
    const dbq::GatewayNews news = dbq::gateway_news(connection);
    const bool called = std::exchange(known.roll_call, news.roll_call) != news.roll_call;
    // While a long script runs and nobody waits, loading takes at most a fifth of the time.
    if (news.revision != known.revision && (called || news.pings_wait || !jobs.empty() || Clock::now() >= rested)) {
      const Clock::time_point started = Clock::now();
      load(connection);
      known.revision = news.revision;
      rested = Clock::now() + 4 * (Clock::now() - started);
      loop_.post([&hooks, config = config_] { hooks.configure(config); });
    }
    if (called) loop_.post([&hooks, call = news.roll_call] { hooks.roll_called(call); });
    if (news.pings_wait) {
      for (const auto& ping : dbq::take_pings(connection))
        loop_.post([&hooks, ping] { hooks.pinged(ping.first, ping.second); });
    }
    if (news.commands_wait) hooks.commands_wait();
    for (const auto& job : jobs) job(connection);
    if (Clock::now() >= tidy_due) {
      dbq::tidy_temporary_queues(connection);
      tidy_due = Clock::now() + std::chrono::seconds(10);
    }
    if (connection.notifications().empty())
      bell_.wait(connection.socket(), news.revision == known.revision
                                          ? Clock::now() + std::chrono::seconds(1)
                                          : std::min(rested, Clock::now() + std::chrono::seconds(1)));
  }
}

void CatalogFollower::load(dbq::Connection& connection) {
  Config config;
  dbq::Transaction snapshot(connection, dbq::Transaction::one_snapshot);
  config.policy = std::make_shared<security::Policy>(admin::load_policy(connection));
  config.listeners = dbq::list_objects(connection, "LISTENER", "*");
  config.trace = dbq::trace_orders(connection);
  snapshot.commit();
  for (const auto& [name, channel] : config.policy->channels) config.listeners.push_back(channel);
  std::erase_if(config.listeners, [](const mqsc::Object& each) { return !each.started || each.sends(); });
  load_keys(config);
  if (!config.keys_problem.empty() && (!config_ || config_->keys_problem != config.keys_problem)) {
    log(event::keys_unusable, "{}{}", config.keys_problem,
        config_ && config.keys && config.keys == config_->keys ? "; the files loaded before stay in use" : "");
  }
  config_ = std::make_shared<const Config>(std::move(config));
}

// Files that cannot be used never replace those that could. Keys made under looser settings are never kept.
void CatalogFollower::load_keys(Config& config) {
  const auto order = security::Keys::Order::of(*config.policy, base_);
  const bool sound = config_ && config_->keys && config_->keys->problem().empty();
  if (sound && keys_order_->as_strict_as(order)) config.keys = config_->keys;
  if (config.keys && keys_order_ == order) return;
  try {
    auto fresh = std::make_shared<const security::Keys>(order);
    config.keys_problem = fresh->problem();
    if (config.keys && !config.keys_problem.empty()) return;
    config.keys = std::move(fresh);
    keys_order_ = order;
  } catch (const Error& error) {
    config.keys_problem = error.what();
    config.may_listen = error.reason() != Reason::refused;
  }
}

}  // namespace tpmon::gateway
