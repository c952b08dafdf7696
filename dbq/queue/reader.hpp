#pragma once

// Takes one queue's messages in order, a transaction at a time. A failed statement throws StatementError.
//
// A read costs more than a small service, so a busy reader fetches for several transactions at once. Each later one
// only resumes: it takes the lock again, and its removal fails if another reader has touched its messages. Order
// holds, because whatever commits meanwhile had not committed when these messages were put.

#include <chrono>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "dbq/pg/ids.hpp"
#include "dbq/pg/pipeline.hpp"
#include "dbq/queue/message.hpp"
#include "dbq/queue/scan_floor.hpp"
#include "definitions/model.hpp"

namespace tpmon::dbq {

// The queue as the reader's catalog has it.
struct Source {
  QueueId id{};
  std::string name;
  std::int64_t revision = 0;
  definitions::Isolation isolation = definitions::Isolation::read_committed;
  bool browsing = false;  // Its reader takes no lock, and must only ever pass().
};

enum class ReadState {
  ready,    // There may be no messages.
  taken,    // Another transaction has the queue.
  outdated  // The queue has been stopped or redefined since the source was read.
};

class QueueReader {
 public:
  // `floor` is the memory that outlives the reader. When empty, it starts from the newest census.
  QueueReader(Pipeline& pipeline, const Source& source, std::optional<ScanFloor>& floor)
      : pipeline_(pipeline), source_(source), floor_(floor) {}

  // Begins a transaction, which the caller must end whatever the state, and reads up to `most` messages.
  ReadState read(int most);
  // The same for those of these ascending numbers that are still there. The floor stays, so end with roll_back().
  ReadState read_again(std::span<const Seq> seqs);
  // The same for messages that were chosen elsewhere, with the token of their dispatcher if they have one. `entry`
  // is queued ahead of the read, and takes the queue in place of it. A commit then moves no floor, and must not
  // read ahead.
  ReadState read_dealt(const std::optional<std::string>& token, std::span<const Seq> seqs, bool any_parked,
                       const std::function<void()>& entry);
  [[nodiscard]] std::span<const Message> messages() const { return offered_; }
  // Whether an empty read looked everywhere.
  [[nodiscard]] bool reached_tail() const { return scan_.probed.back().last == no_end; }

  // Whether the read may have left messages out.
  [[nodiscard]] bool cut_short() const { return scan_.cut_short; }

  // Commits, and moves the floor past the first messages without removing them. The caller must remember them.
  void pass(std::size_t count);
  // Removes the first `consumed` messages and commits. With `read_ahead`, the next read travels with the commit,
  // and with `renew` so does the renewal of the session.
  void commit(std::size_t consumed, std::optional<int> read_ahead = std::nullopt, bool renew = false);
  // For messages that another session is to remove. The first ends the transaction, and returns an xid above all
  // that had ended at the read. The second is told how many went, and otherwise does what commit() would.
  Xid let_go();
  void note_removed(std::size_t consumed, std::optional<int> read_ahead);
  // In place of the second, if it can: goes on to messages that have been read already, and leaves the floor.
  bool resume(std::size_t consumed, std::optional<int> read_ahead);
  // Of the same read as those on offer.
  [[nodiscard]] std::optional<Seq> last_taken() const {
    return taken_ > 0 ? std::optional(messages_[taken_ - 1].seq) : std::nullopt;
  }
  // Also ends a transaction that only read ahead. Queued statements run first, and their first error is thrown.
  void roll_back();

  // For a chained commit or rollback: keeps the queue past the end of this transaction, until the session is
  // renewed. After a rollback, it throws if that message's key is no longer this reader's to serve.
  void keep_queue(std::optional<Seq> rolled_back = std::nullopt);
  // A transaction that reads nothing and removes nothing.
  void begin_plain();
  void commit_plain();

  // These are queued, and take effect with the commit.
  void note_failure(const Message& message, const std::string& error, bool counted, bool attempted,
                    std::optional<std::chrono::milliseconds> retry_after);
  void note_lost_session(const Message& message, const std::string& error);
  void make_dead_letter(const Message& message, const char* reason);
  // `moved_to` gets the name of the queue's BOQNAME, or NULL if the message became a dead letter.
  void set_aside(const Message& message, const char* reason, Result& moved_to);
  void note_departure(std::span<const Message> messages, const char* how);

  [[nodiscard]] Pipeline& pipeline() const { return pipeline_; }
  [[nodiscard]] const Source& source() const { return source_; }
  [[nodiscard]] const std::optional<std::string>& dealer() const { return dealer_; }

 private:
  struct Request {
    std::vector<Range> ranges;
    int most = 0;
    Result rows;
  };

  void queue_read(std::vector<Range> ranges, int most);
  // The floor rises only once the first one's statement has been answered.
  void queue_horizon(const ScanFloor::Advance& advance);
  void raise_floor(const ScanFloor::Advance& advance);
  void queue_next_read(const ScanFloor::Advance& advance, std::size_t through, int most);
  ReadState read_numbered(std::span<const Seq> seqs);
  void queue_removal(std::size_t consumed);
  ReadState collect();
  void take_rows(int most);
  [[nodiscard]] bool can_resume(std::size_t place, int most) const;
  ReadState offer(int most);

  Pipeline& pipeline_;
  const Source& source_;
  std::optional<ScanFloor>& floor_;
  std::optional<Request> request_;
  Result rows_;
  Result own_xid_;
  Scan scan_;
  std::vector<Message> messages_;  // All that the last read fetched.
  std::chrono::steady_clock::time_point read_at_;
  std::int64_t longest_ = 1;  // The longest body that the last read met, which decides how many the next asks for.
  std::size_t taken_ = 0;     // By earlier transactions.
  std::span<const Message> offered_;
  std::optional<std::string> dealer_;  // The token of the dispatcher that dealt them.
  bool dealt_ = false;
  bool with_parked_ = false;
  bool departed_ = false;  // What the open transaction removes was not processed.
  bool resumed_ = false;   // The open transaction has the queue, and has yet to be offered its messages.
};

const char* begin_statement(definitions::Isolation isolation);

// As SQL's int8multirange reads them.
std::string multirange(const std::vector<Range>& ranges);

}  // namespace tpmon::dbq
