#include "dbq/queue/reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "dbq/pg/record.hpp"

namespace tpmon::dbq {
namespace {

// What the first row of dbq_store.read has.
namespace of_queue {
enum : int { announced, current, snapshot, last_drawn, keeps_history, keeps_replies };
}  // namespace of_queue

RecordFields queue_fields(const Result& rows) {
  return RecordFields(rows.bytes(0, read_column::rest));
}

// How many messages a read fetches for later transactions, and for how long they may be used. The time bounds
// how long a late commit is passed over.
constexpr int widest_window = 64;
constexpr std::chrono::milliseconds window_lifetime{100};
// dbq_store.read shares this equally among the messages that it is asked for.
constexpr std::int64_t read_bytes = 2 * longest_body_bytes;

// A message that needs nothing decided about it under the lock.
bool plain(const Message& message) {
  return !message.expires_at && message.rollbacks == 0 && message.deaths == 0 && message.retry_in.count() == 0;
}

}  // namespace

const char* begin_statement(definitions::Isolation isolation) {
  switch (isolation) {
    case definitions::Isolation::repeatable_read: return "BEGIN ISOLATION LEVEL REPEATABLE READ";
    case definitions::Isolation::serializable: return "BEGIN ISOLATION LEVEL SERIALIZABLE";
    default: return "BEGIN ISOLATION LEVEL READ COMMITTED";
  }
}

std::string multirange(const std::vector<Range>& ranges) {
  std::string text = "{";
  for (const Range& range : ranges)
    fmt::format_to(std::back_inserter(text), "[{},{}),", range.first, range.last + 1);
  text.back() = '}';
  return text;
}

void QueueReader::queue_read(std::vector<Range> ranges, int most) {
  most = static_cast<int>(std::clamp<std::int64_t>(read_bytes / longest_, 1, most));
  request_.emplace(Request{std::move(ranges), most, {}});
  pipeline_.queue("SELECT * FROM dbq_store.read($1, $2, $3, $4, $5, $6)",
                  {source_.id, source_.revision, multirange(request_->ranges), most, source_.browsing || dealt_,
                   source_.browsing || with_parked_},
                  {Phase::read}, &request_->rows, Format::binary);
}

ReadState QueueReader::read(int most) {
  if (std::exchange(resumed_, false)) return offer(most);
  messages_.clear();
  offered_ = {};
  taken_ = 0;
  if (!floor_) {
    pipeline_.queue("SELECT pg_catalog.lower(dbq_store.every_number($1))", {source_.id}, {Phase::read}, &rows_);
    pipeline_.flush();
    floor_.emplace(rows_.is_null(0, 0) ? 0 : rows_.integer() - 1);
  }
  if (!request_) {
    pipeline_.queue(begin_statement(source_.isolation), {}, {Phase::read});
    queue_read(floor_->ranges(), most);
  }
  while (true) {
    const int asked = request_->most;
    if (const ReadState state = collect(); state != ReadState::ready) return state;
    scan_.snapshot = Snapshot::parse(queue_fields(rows_).bytes(of_queue::snapshot));
    if (!floor_->unpark(scan_.snapshot)) {
      take_rows(asked);
      // Otherwise the first body was withheld, and the next read leaves room for it.
      if (!messages_.empty() || !scan_.cut_short) return offer(most);
    }
    queue_read(floor_->ranges(), most);
  }
}

ReadState QueueReader::read_again(std::span<const Seq> seqs) {
  pipeline_.queue(begin_statement(source_.isolation), {}, {Phase::read});
  return read_numbered(seqs);
}

ReadState QueueReader::read_dealt(const std::optional<std::string>& token, std::span<const Seq> seqs,
                                  bool any_parked, const std::function<void()>& entry) {
  dealer_ = token;
  dealt_ = true;
  with_parked_ = any_parked;
  pipeline_.queue(begin_statement(source_.isolation), {}, {Phase::read});
  entry();
  return read_numbered(seqs);
}

ReadState QueueReader::read_numbered(std::span<const Seq> seqs) {
  std::vector<Range> ranges;
  for (const Seq seq : seqs) {
    if (ranges.empty() || ranges.back().last + 1 != seq) ranges.push_back({seq, seq});
    ranges.back().last = seq;
  }
  messages_.clear();
  offered_ = {};
  taken_ = 0;
  do {
    queue_read(ranges, static_cast<int>(seqs.size()) + 1);
    const int asked = request_->most;
    if (const ReadState state = collect(); state != ReadState::ready) return state;
    take_rows(asked);
  } while (messages_.empty() && scan_.cut_short);
  return offer(static_cast<int>(seqs.size()));
}

ReadState QueueReader::collect() {
  pipeline_.flush();
  rows_ = std::move(request_->rows);
  scan_.probed = std::move(request_->ranges);
  request_.reset();
  if (rows_.rows() == 0) return ReadState::taken;
  return queue_fields(rows_).boolean(of_queue::current) ? ReadState::ready : ReadState::outdated;
}

ReadState QueueReader::offer(int most) {
  offered_ = std::span(messages_).subspan(taken_, std::min<std::size_t>(most, messages_.size() - taken_));
  if (taken_ > 0) offered_ = {offered_.begin(), std::ranges::find_if_not(offered_, plain)};
  return ReadState::ready;
}

bool QueueReader::can_resume(std::size_t place, int most) const {
  return place + most <= messages_.size() && plain(messages_[place]) &&
         std::chrono::steady_clock::now() - read_at_ < window_lifetime;
}

void QueueReader::take_rows(int most) {
  read_at_ = std::chrono::steady_clock::now();
  scan_.last_drawn = queue_fields(rows_).integer(of_queue::last_drawn);
  scan_.found.clear();
  const bool keeps_replies = queue_fields(rows_).boolean(of_queue::keeps_replies);
  for (int row = 1; row < rows_.rows() && !rows_.is_null(row, read_column::body); ++row) {
    messages_.push_back(message_at(rows_, row));
    if (keeps_replies) messages_.back().reply_kept_by = source_.id;
    scan_.found.push_back(messages_.back().seq);
  }
  longest_ = 1;
  for (int row = 1; row < rows_.rows(); ++row)
    longest_ = std::max(longest_, rows_.integer(row, read_column::length));
  const int returned = rows_.rows() - 1;
  scan_.cut_short = std::ssize(messages_) < returned || returned == most;
  if (!std::ranges::is_sorted(scan_.found)) {
    throw StatementError(Error(Reason::failed, "the database returned messages out of order"), {Phase::read});
  }
}

void QueueReader::queue_removal(std::size_t consumed) {
  const bool with_history =
      !std::exchange(departed_, false) && consumed > 0 && queue_fields(rows_).boolean(of_queue::keeps_history);
  if (consumed == 1 && !with_history) {
    pipeline_.queue("SELECT dbq.remove_one_as_monitor($1, $2, $3)", {source_.id, offered_[0].seq, taken_ > 0},
                    {Phase::removal});
  } else if (consumed > 0) {
    pipeline_.queue("SELECT dbq.remove_as_monitor($1, $2, $3, $4)",
                    {source_.id, seqs_of(offered_.first(consumed)), taken_ > 0, with_history}, {Phase::removal});
  }
}

void QueueReader::queue_horizon(const ScanFloor::Advance& advance) {
  if (advance.needs_horizon())
    pipeline_.queue("SELECT pg_catalog.pg_current_xact_id()", {}, {Phase::removal}, &own_xid_);
}

void QueueReader::raise_floor(const ScanFloor::Advance& advance) {
  floor_->commit(advance, advance.needs_horizon() ? static_cast<Xid>(own_xid_.integer()) : 0);
}

// A whole number of batches, and only as wide as the reader has shown that it can use.
void QueueReader::queue_next_read(const ScanFloor::Advance& advance, std::size_t through, int most) {
  const int window = through == messages_.size() ? std::min(widest_window, 2 * static_cast<int>(through)) : 0;
  queue_read(floor_->ranges(advance), std::max(1, window / most) * most);
}

void QueueReader::commit(std::size_t consumed, std::optional<int> read_ahead, bool renew) {
  const std::size_t through = taken_ + consumed;
  const bool resume = renew && read_ahead && can_resume(through, *read_ahead);
  const ScanFloor::Advance advance = dealt_ ? ScanFloor::Advance() : floor_->plan(scan_, through);
  queue_removal(consumed);
  queue_horizon(advance);
  Result committed;
  pipeline_.queue(read_ahead ? "COMMIT AND CHAIN" : "COMMIT", {}, {Phase::commit}, &committed);
  Result resumed;
  // To resume, this takes the queue again, and tells whether an operator has changed anything since the read.
  if (renew) pipeline_.queue_renewal(resume ? std::optional(source_.id) : std::nullopt, &resumed);
  if (read_ahead && !resume) {
    if (renew) pipeline_.queue("COMMIT AND CHAIN", {}, {Phase::read});
    queue_next_read(advance, through, *read_ahead);
  }
  try {
    pipeline_.flush();
    if (renew) pipeline_.note_renewed(!resume);
  } catch (const StatementError& error) {
    request_.reset();
    // The commit stands when only what came after it failed. The next read will meet that error for itself.
    if (committed.native() == nullptr || error.reason() == Reason::unreachable) throw;
  }
  if (resumed.rows() > 0 && !resumed.is_null(0, 0) &&
      resumed.integer() == queue_fields(rows_).integer(of_queue::announced)) {
    taken_ = through;
    resumed_ = true;
    return;
  }
  if (!dealt_) raise_floor(advance);
  if (read_ahead && !request_) roll_back();
}

Xid QueueReader::let_go() {
  if (pipeline_.in_transaction()) commit_plain();
  return Snapshot::parse(queue_fields(rows_).bytes(of_queue::snapshot)).xmax;
}

bool QueueReader::resume(std::size_t consumed, std::optional<int> read_ahead) {
  // The session that removes the next ones finds out whether they have been touched.
  resumed_ = !dealt_ && read_ahead && can_resume(taken_ + consumed, *read_ahead);
  if (resumed_) taken_ += consumed;
  return resumed_;
}

void QueueReader::note_removed(std::size_t consumed, std::optional<int> read_ahead) {
  if (dealt_) return;
  const std::size_t through = taken_ + consumed;
  const ScanFloor::Advance advance = floor_->plan(scan_, through);
  queue_horizon(advance);
  if (advance.needs_horizon()) pipeline_.flush();
  if (read_ahead) {
    pipeline_.queue(begin_statement(source_.isolation), {}, {Phase::read});
    queue_next_read(advance, through, *read_ahead);
  }
  raise_floor(advance);
}

void QueueReader::pass(std::size_t count) {
  const ScanFloor::Advance advance = floor_->plan(scan_, count);
  queue_horizon(advance);
  commit_plain();
  raise_floor(advance);
}

void QueueReader::roll_back() {
  std::optional<StatementError> failure;
  try {
    pipeline_.flush();
  } catch (const StatementError& error) {
    if (error.reason() == Reason::unreachable) throw;
    failure = error;
  }
  request_.reset();
  resumed_ = departed_ = false;
  // Not prepared: a failed transaction takes nothing but its end.
  if (pipeline_.in_transaction()) pipeline_.connection().script("ROLLBACK");
  pipeline_.note_rollback();
  if (failure) throw StatementError(*failure);
}

void QueueReader::keep_queue(std::optional<Seq> rolled_back) {
  pipeline_.queue("SELECT dbq.keep_queue_as_monitor($1, $2, $3)", {source_.id, dealer_, rolled_back},
                  {Phase::commit});
  if (rolled_back) pipeline_.flush();
}

void QueueReader::begin_plain() {
  pipeline_.queue(begin_statement(source_.isolation), {}, {Phase::commit});
}

void QueueReader::commit_plain() {
  pipeline_.queue("COMMIT", {}, {Phase::commit});
  pipeline_.flush();
}

void QueueReader::note_failure(const Message& message, const std::string& error, bool counted, bool attempted,
                               std::optional<std::chrono::milliseconds> retry_after) {
  pipeline_.queue(
      "SELECT dbq_store.note_failure($1, $2, $3, $4, $5, $6)",
      {source_.id, message.seq, pipeline_.connection().storable(error), counted, attempted, retry_after},
      {Phase::removal});
}

void QueueReader::note_lost_session(const Message& message, const std::string& error) {
  pipeline_.queue("SELECT dbq_store.note_lost_session($1, $2, $3)",
                  {source_.id, message.seq, pipeline_.connection().storable(error)}, {Phase::removal});
}

void QueueReader::make_dead_letter(const Message& message, const char* reason) {
  departed_ = true;
  pipeline_.queue("SELECT dbq_store.make_dead_letters($1, $2, $3, NULL)",
                  {source_.id, seqs_of({&message, 1}), reason}, {Phase::removal});
}

void QueueReader::set_aside(const Message& message, const char* reason, Result& moved_to) {
  departed_ = true;
  pipeline_.queue("SELECT dbq_store.set_aside($1, $2, $3)", {source_.id, seqs_of({&message, 1}), reason},
                  {Phase::removal}, &moved_to);
}

void QueueReader::note_departure(std::span<const Message> messages, const char* how) {
  departed_ = true;
  pipeline_.queue("SELECT dbq_store.note_departure($1, $2, $3)", {source_.id, seqs_of(messages), how},
                  {Phase::removal});
}

}  // namespace tpmon::dbq
