#include "monitor/worker/planner.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "monitor/worker/key_dispatcher.hpp"
#include "services/runtime/built_in.hpp"

namespace tpmon::worker {
namespace {

constexpr int forwarding_batch = 500;

}  // namespace

void Planner::start_over() {
  for (const auto& [id, queue] : queues_) outdated_.insert(id);
  queues_.clear();
  revision_ = 0;
}

void Planner::update(dbq::Connection& connection, dbq::MonitorId instance) {
  for (const auto& [pool, code] : code_) {
    if (!code.missing.empty()) find_code(dbq::QueueEntry(code.sample), connection);
  }
  read_changes(connection);
  // First, because sharing out commits, and a commit can wait long for a standby.
  hand_over_plans();
  if (share_due()) share(connection, instance);
  hand_over_plans();
}

void Planner::read_changes(dbq::Connection& connection) {
  std::set<std::string> looked_up;
  for (const dbq::QueueEntry& queue : dbq::queues_since(connection, reader_, revision_)) {
    const auto known = queues_.find(queue.id);
    if ((known == queues_.end() ? "" : known->second.pool) != queue.pool) share_due_ = true;
    outdated_.insert(queue.id);
    revision_ = queue.revision;
    if (queue.pool.empty()) {
      queues_.erase(queue.id);
      continue;
    }
    queues_[queue.id] = queue;
    if (queue.forward_to.empty() && looked_up.insert(queue.pool).second) find_code(queue, connection);
  }
}

Planner::Code Planner::code_for(const dbq::QueueEntry& queue, dbq::Connection& connection) {
  if (!queue.service.runs_apart()) return {programs_.find(queue, connection), "", queue};
  // After a failover, the processes must be given the new server.
  const auto server = connection.environment();
  const std::string version = fmt::format("{} {} {}", queue.generation, server.at("PGHOST"), server.at("PGPORT"));
  const auto known = code_.find(queue.pool);
  const bool is_current = known != code_.end() && known->second.version == version;
  return {nullptr, "", queue,
          is_current ? known->second.processes : programs_.start_processes(queue, home_, server), version};
}

void Planner::find_code(const dbq::QueueEntry& queue, dbq::Connection& connection) {
  Code found;
  try {
    found = code_for(queue, connection);
  } catch (const Error& error) {
    if (error.reason() != Reason::definitions) throw;
    found = {services::unavailable_service(error.what()), error.what(), queue};
  }
  Code& code = code_[queue.pool];
  if (found.missing != code.missing) {
    if (!found.missing.empty())
      log(event::no_code, "group {} cannot be served here: {}", queue.group, found.missing);
    share_due_ = true;
    replan(queue.pool);
  }
  code = std::move(found);
}

void Planner::find_code_again(const std::string& pool, dbq::Connection& connection) {
  if (!code_.contains(pool)) return;
  find_code(dbq::QueueEntry(code_.at(pool).sample), connection);
  replan(pool);
}

void Planner::replan(const std::string& pool) {
  for (const auto& [id, queue] : queues_) {
    if (queue.pool == pool) outdated_.insert(id);
  }
}

void Planner::share(dbq::Connection& connection, dbq::MonitorId instance) {
  std::set<std::string> pools;
  for (const auto& [id, queue] : queues_) pools.insert(queue.pool);
  std::erase_if(code_, [&](const auto& entry) { return !pools.contains(entry.first); });
  std::erase_if(pools,
                [&](const std::string& pool) { return !code_.contains(pool) || code_[pool].missing.empty(); });
  const auto owners = dbq::share_out(connection, reader_, instance, pools);
  if (!owners) return;

  std::set<dbq::QueueId> mine;
  for (const auto& [queue, owner] : *owners) {
    if (owner == instance) mine.insert(queue);
  }
  // A monitor that has every queue and always had has nothing to report.
  if (mine != mine_ && (mine.size() < owners->size() || !alone_)) {
    log(event::share, "this monitor now serves {} of {} queues", mine.size(), owners->size());
  }
  alone_ = mine.size() == owners->size();
  std::ranges::set_symmetric_difference(mine, mine_, std::inserter(outdated_, outdated_.end()));
  mine_ = std::move(mine);
  share_due_ = false;
  has_shared_ = true;
}

void Planner::hand_over_plans() {
  std::vector<const dbq::QueueEntry*> served;
  for (const dbq::QueueId id : std::exchange(outdated_, {})) {
    const auto known = queues_.find(id);
    if (known != queues_.end() && known->second.served && mine_.contains(id)) {
      served.push_back(&known->second);
    } else {
      scheduler_.set_plan({home_, id}, nullptr);
      dispatchers_.erase(id);
    }
  }
  // A lane can run as soon as it is planned.
  std::ranges::stable_sort(served, {}, &dbq::QueueEntry::priority);
  for (const dbq::QueueEntry* queue : served)
    scheduler_.set_plan({home_, queue->id}, std::make_shared<const Plan>(plan_for(*queue)));
}

Plan Planner::plan_for(const dbq::QueueEntry& queue) {
  Plan plan{queue, {queue.id, queue.name, queue.revision, queue.service.isolation}};
  if (queue.forward_to.empty()) {
    plan.service = code_.at(queue.pool).service;
    plan.processes = code_.at(queue.pool).processes;
  } else {
    plan.service = services::forwarding_service(queue.forward_to);
    plan.queue.service.batch = forwarding_batch;
  }
  if (!queue.by_key) {
    dispatchers_.erase(queue.id);
    return plan;
  }
  const int most = queue.service.most_transactions().value_or(threads_);
  plan.lanes = plan.is_exclusive() ? 1 : plan.processes ? most : std::min(threads_, most);
  std::shared_ptr<KeyDispatcher>& dispatcher = dispatchers_[queue.id];
  if (!dispatcher || !dispatcher->fits(plan.lanes, queue.service.batch))
    dispatcher = std::make_shared<KeyDispatcher>(plan.lanes, queue.service.batch);
  plan.dispatcher = dispatcher;
  return plan;
}

}  // namespace tpmon::worker
