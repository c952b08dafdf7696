#include "monitor/admin/queue_control.hpp"

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/text.hpp"
#include "dbq/catalog/control.hpp"

namespace tpmon::admin {
namespace {

std::optional<std::string> when(bool changed, const std::string& done) {
  return changed ? std::optional(done) : std::nullopt;
}

}  // namespace

QueueChange stopping(const dbq::Actor& actor) {
  return stopping(actor, "by " + actor.who + (actor.why.empty() ? "" : ": " + actor.why));
}

QueueChange stopping(const dbq::Actor& actor, const std::string& reason) {
  return {[=](dbq::Connection& database, const std::string& queue) {
            return when(dbq::stop_queue(database, queue, reason, true, actor), "reading is stopped");
          },
          "reading was already stopped", true};
}

QueueChange resuming(const dbq::Actor& actor) {
  return {[=](dbq::Connection& database, const std::string& queue) {
            return when(dbq::start_queue(database, queue, actor), "reading is resumed");
          },
          "reading was not stopped", false, true};
}

QueueChange skipping(const std::string& extent, std::optional<dbq::Seq> seq, const dbq::Actor& actor) {
  return {[=](dbq::Connection& database, const std::string& queue) {
            const auto skipped = dbq::skip(database, queue, extent, seq, actor);
            return when(skipped > 0,
                        counted(skipped, "message") + " moved to the dead-letter queue; reading stays stopped");
          },
          "it is empty"};
}

QueueChange inhibiting(bool on, const dbq::Actor& actor) {
  return {[=](dbq::Connection& database, const std::string& queue) {
            return when(dbq::inhibit_queue(database, queue, on, actor),
                        on ? "writing is inhibited" : "writing is allowed");
          },
          on ? "writing was already inhibited" : "writing was not inhibited", false, true};
}

QueueChange moving_to(const std::string& reader, bool force, const dbq::Actor& actor) {
  return {[=](dbq::Connection& database, const std::string& queue) {
            return when(dbq::change_reader(database, queue, reader, force, actor), "its reader is now " + reader);
          },
          "its reader was already " + reader, !force};
}

QueueChange connecting(const std::string& service, const dbq::Actor& actor) {
  return {[=](dbq::Connection& database, const std::string& queue) {
            return when(dbq::connect_service(database, queue, service, actor), "connected to " + service);
          },
          "it was already connected to " + service};
}

QueueChange releasing(const std::string& service, const dbq::Actor& actor) {
  return {[=](dbq::Connection& database, const std::string& queue) {
            return when(dbq::release_service(database, queue, service, actor), "released from " + service);
          },
          "it had no service", true};
}

Json make_change(dbq::Connection& database, const dbq::Target& target, const QueueChange& change) {
  Json results = Json::array();
  for (const dbq::Member& queue : dbq::queues_of(database, target)) {
    if (queue.in_transit && !change.in_transit_too) continue;
    const auto done = change.make(database, queue.name);
    if (queue.in_transit) continue;
    results.push_back(
        {{"queue", queue.name}, {"changed", done.has_value()}, {"result", done.value_or(change.already)}});
  }
  return results;
}

Json commit_change(dbq::Connection& database, const dbq::Target& target, const QueueChange& change) {
  dbq::Transaction transaction(database);
  Json results = make_change(database, target, change);
  transaction.commit();
  dbq::announce(database);
  return results;
}

Json change_queues(dbq::Databases& databases, const dbq::Target& target, const QueueChange& change) {
  // This throws if the name is unknown.
  databases.home_of(target);
  Json results = Json::array();
  for (const std::string& home : databases.homes()) {
    for (const Json& result : commit_change(databases.at(home), target, change)) {
      if (change.awaits_reader) dbq::await_reader(databases.at(home), result["queue"]);
      results.push_back(result);
    }
  }
  if (results.empty() && !target.is_group) {
    throw Error(Reason::unknown_queue, target.name + " is not a local queue",
                "Name the queue that it leads to, or change it with tpmon runmqsc.");
  }
  return results;
}

}  // namespace tpmon::admin
