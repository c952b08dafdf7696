#include "dbq/queue/key_calls.hpp"

#include <algorithm>

namespace tpmon::dbq {
namespace {

Result answer_to(Pipeline& pipeline, const char* sql, const Params& params) {
  Result rows;
  pipeline.queue(sql, params, {Phase::read}, &rows, Format::binary);
  pipeline.flush();
  return rows;
}

void queue_own_transaction(Pipeline& pipeline) {
  pipeline.queue("BEGIN ISOLATION LEVEL READ COMMITTED", {}, {Phase::read});
}

void commit_own_transaction(Pipeline& pipeline) {
  pipeline.queue("COMMIT", {}, {Phase::read});
  pipeline.flush();
}

// For dbq_store.park() and dbq_store.enter_keys(), whose later rows name keys.
Standing standing_in(const Result& rows, std::vector<std::string>& named) {
  for (int row = 1; row < rows.rows(); ++row) named.push_back(rows.text(row, 1));
  if (rows.is_null(0, 0)) return Standing::must_wait;
  return rows.boolean() ? Standing::current : Standing::stale;
}

void pass_scan(Pipeline& pipeline, const Result& rows, Scan& scan, ScanFloor& floor, Refill& refill) {
  scan.last_drawn = rows.integer(0, 0);
  scan.snapshot = Snapshot::parse(rows.bytes(0, 1));
  if (floor.unpark(scan.snapshot)) return;
  for (int row = 1; row < rows.rows(); ++row)
    refill.met.emplace_back(rows.text(row, 1), scan.found.emplace_back(rows.integer(row, 0)));
  const ScanFloor::Advance advance = floor.plan(scan, scan.found.size());
  Result own_xid;
  if (advance.needs_horizon()) own_xid = answer_to(pipeline, "SELECT pg_catalog.pg_current_xact_id()", {});
  floor.commit(advance, advance.needs_horizon() ? static_cast<Xid>(own_xid.integer()) : 0);
  refill.reached_tail = !scan.cut_short && scan.probed.back().last == no_end;
}

}  // namespace

std::optional<std::string> fence_keys(Pipeline& pipeline, const Source& source) {
  const bool keeps_snapshots = source.isolation != definitions::Isolation::read_committed;
  Result token;
  queue_own_transaction(pipeline);
  pipeline.queue("SELECT dbq_store.fence_keys($1, $2, $3)", {source.id, source.revision, keeps_snapshots},
                 {Phase::read}, &token);
  commit_own_transaction(pipeline);
  if (token.is_null(0, 0)) return std::nullopt;
  if (keeps_snapshots) {
    queue_own_transaction(pipeline);
    pipeline.queue("SELECT dbq_store.announce()", {}, {Phase::read});
    commit_own_transaction(pipeline);
  }
  return token.text();
}

std::optional<Takeover> take_over_keys(Pipeline& pipeline, QueueId queue, KeyWindow& window) {
  Result rows;
  queue_own_transaction(pipeline);
  pipeline.queue("SELECT * FROM dbq_store.take_over_keys($1)", {queue}, {Phase::read}, &rows, Format::binary);
  commit_own_transaction(pipeline);
  if (rows.rows() == 0) return std::nullopt;
  const Clock::time_point now = Clock::now();
  for (int row = 1; row < rows.rows(); ++row) {
    std::optional<Pause> pause;
    if (rows.integer(row, 4) > 0)
      pause = {Pause::Kind::asked, now + std::chrono::milliseconds(rows.integer(row, 4))};
    if (rows.boolean(row, 3)) pause = Pause{Pause::Kind::held};
    window.inherit(rows.text(row, 0), rows.integer(row, 1), pause);
  }
  return Takeover{rows.integer(0, 1), rows.integer(0, 2)};
}

Refill refill_keys(Pipeline& pipeline, QueueId queue, const std::string& token, const RefillRequest& request,
                   ScanFloor& floor) {
  const Chores& chores = request.chores;
  Result parked;
  Result loaded;
  Result met;
  Scan scan{floor.ranges()};
  queue_own_transaction(pipeline);
  pipeline.queue("SELECT * FROM dbq_store.park($1, $2, $3)", {queue, token, bigint_array(chores.to_park)},
                 {Phase::read}, &parked, Format::binary);
  if (!chores.keys.empty()) {
    pipeline.queue("SELECT * FROM dbq_store.parked_numbers($1, $2, $3, $4)",
                   {queue, text_array(chores.keys), bigint_array(chores.floors), request.most_each}, {Phase::read},
                   &loaded, Format::binary);
  }
  if (request.most_met > 0) {
    pipeline.queue("SELECT * FROM dbq_store.scan_keys($1, $2, $3)",
                   {queue, multirange(scan.probed), request.most_met}, {Phase::read}, &met, Format::binary);
  }
  commit_own_transaction(pipeline);

  Refill refill;
  refill.standing = standing_in(parked, refill.released);
  if (refill.standing != Standing::current) return refill;
  refill.loaded.resize(chores.keys.size());
  for (int row = 0; row < loaded.rows(); ++row)
    refill.loaded.at(loaded.integer(row, 0) - 1).push_back(loaded.integer(row, 1));
  scan.cut_short = met.rows() - 1 == request.most_met;
  if (request.most_met > 0) pass_scan(pipeline, met, scan, floor, refill);
  return refill;
}

Entry enter_keys(QueueReader& reader, const std::string& token, const Hand& hand) {
  Result entered;
  Entry entry;
  entry.read =
      reader.read_dealt(token, hand.seqs(), std::ranges::count(hand.cards, true, &Hand::Card::parked) > 0, [&] {
        reader.pipeline().queue("SELECT * FROM dbq_store.enter_keys($1, $2, $3)",
                                {reader.source().id, token, text_array(hand.keys)}, {Phase::read}, &entered,
                                Format::binary);
      });
  entry.standing = standing_in(entered, entry.held);
  return entry;
}

bool keep_from_expiring(QueueReader& reader) {
  std::vector<Seq> expiring;
  for (const Message& message : reader.messages()) {
    if (message.expires_at) expiring.push_back(message.seq);
  }
  return expiring.empty() || answer_to(reader.pipeline(), "SELECT dbq_store.keep_from_expiring($1, $2)",
                                       {reader.source().id, bigint_array(expiring)})
                                 .boolean();
}

void queue_hold(QueueReader& reader, const Message& message, HeldBy by, const std::string& cause,
                const std::string& who) {
  Pipeline& pipeline = reader.pipeline();
  pipeline.queue("SELECT dbq_store.hold_failed_key($1, $2, $3, $4, $5)",
                 {reader.source().id, message.seq, by == HeldBy::service ? "service" : "rollback_limit",
                  pipeline.connection().storable(cause), who},
                 {Phase::removal});
}

void queue_blame(QueueReader& reader, const Message& message) {
  reader.pipeline().queue("SELECT dbq_store.blame($1, $2)", {reader.source().id, message.seq}, {Phase::removal});
}

std::int64_t count_failed_keys(Pipeline& pipeline, QueueId queue) {
  return answer_to(pipeline, "SELECT dbq_store.count_failed_keys($1)", {queue}).integer();
}

std::chrono::microseconds book_calls(Pipeline& pipeline, const std::string& pace, std::size_t calls,
                                     std::chrono::nanoseconds each, std::chrono::microseconds horizon) {
  return std::chrono::microseconds(answer_to(pipeline, "SELECT dbq_store.book_calls($1, $2, $3, $4)",
                                             {pace, calls, each.count(), horizon.count()})
                                       .integer());
}

}  // namespace tpmon::dbq
