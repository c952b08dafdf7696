#pragma once

// One service transaction: what its services have asked for so far, and its sync point.

#include <tpmon/ee.h>

#include <deque>
#include <optional>
#include <span>

#include "base/properties.hpp"
#include "dbq/queue/service_calls.hpp"
#include "services/runtime/failure.hpp"
#include "services/runtime/service.hpp"

namespace tpmon::services {

struct Outcome {
  std::size_t committed = 0;  // Messages removed. After a chained commit, there may be a failure as well.
  std::optional<Failure> failure;
  std::optional<long> thread_ended;  // The service's code, when it asked for its thread to be replaced.
};

// Thrown through the service's frames by a call that must not return. It is no std::exception, so that a
// service's own handlers let it by.
struct Unwind {};

// One run of a service's code on one message.
struct Frame {
  std::string service;
  dbq::Message message;
  std::optional<std::string> reply;  // What a callee has answered. Of the first frame, only that it has replied.
  std::string callees_reply;         // What its last call was answered.
  std::vector<NamedValue> next_properties;  // For its next put or reply.
  // The message's, once it has asked for them.
  std::vector<NamedValue> properties;
  std::vector<EEDBQ_PROPERTY> listed_properties;
};

class Transaction {
 public:
  // The reader has begun the transaction. `messages` are the first of those it read.
  Transaction(dbq::QueueReader& reader, std::span<const dbq::Message> messages,
              const definitions::Service& settings, Host& host);
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;
  ~Transaction();

  // The one that this thread is running, or null.
  static Transaction* current();

  // The service is about to be given `count` messages, from this one.
  void move_to(std::size_t place, std::size_t count);
  [[nodiscard]] std::span<const dbq::Message> given() const { return messages_.subspan(place_, count_); }
  [[nodiscard]] std::size_t place() const { return place_; }
  // Chooses which of those message() is, and so whose are the properties and the reply. It starts as the first.
  void turn_to(std::size_t index);
  [[nodiscard]] const dbq::Message& message() const { return given()[index_]; }
  // The service whose code is running, which another may have called.
  [[nodiscard]] Frame& frame() { return is_in_call() ? calls_.back() : frames_[index_]; }
  [[nodiscard]] bool is_in_call() const { return !calls_.empty(); }
  [[nodiscard]] dbq::Purpose purpose() const { return {dbq::Phase::service, owner()}; }
  [[nodiscard]] dbq::QueueReader& reader() const { return reader_; }
  [[nodiscard]] dbq::Pipeline& pipeline() const { return reader_.pipeline(); }
  [[nodiscard]] const definitions::Service& settings() const { return settings_; }
  [[nodiscard]] Host& host() const { return host_; }

  // Runs statements, unless the transaction has failed. An error fails it. Returns whether it is still sound.
  template <class Statements>
  bool attempt(Statements statements) {
    if (failure_) return false;
    try {
      check_lent_connection();
      statements();
      if (lent_xid_) pipeline().connection();
    } catch (const Error& error) {
      note_error(error);
    }
    return !failure_;
  }

  // The first failure stands, except that a service may answer its own with a reject, a retry or a hold.
  void fail(Cause cause, std::string text, std::chrono::milliseconds retry_after = {});
  [[nodiscard]] const std::optional<Failure>& failure() const { return failure_; }

  // A reply or a put takes the frame's next properties.
  void reply(std::string_view body);
  // Tells the witness of a reply that is made in the database, whose body never comes here.
  void expect_reply(const dbq::Message& request);
  // These throw, so they belong inside attempt(). The first two are queued, and the others are answered at once.
  void put(const dbq::Target& target, dbq::Message message, const dbq::Timing& timing,
           dbq::Result* result = nullptr);
  void reply_or_reject(std::string_view sql, dbq::Params params, const char* why);
  void call(const std::string& service, std::string_view body);
  void get(const std::string& queue, std::size_t room, dbq::Result& got);
  // Tells the witness that the service is being given its messages.
  void hand_over();
  pg_conn* lend_connection();
  // Checks that the service left a lent connection as it found it.
  void service_returned();

  bool chained_commit();
  bool roll_back_and_keep(long code);
  [[noreturn]] void end_thread(long code);

  void end_batch() { ends_batch_ = true; }
  [[nodiscard]] bool goes_on() const { return !failure_ && !ends_batch_; }

  Outcome sync_point(std::size_t served);

  // For the C interface, which keeps these between calls.
  dbq::Result rows;
  std::optional<Error> last_error;

 private:
  void note_error(const Error& error);
  void check_lent_connection();
  void roll_back();
  void take_role();
  void continue_trace(const char* context);
  void begin_again();
  [[noreturn]] void ask_for_own_transaction(const char* why);
  // The message that is charged for a failure now.
  [[nodiscard]] std::optional<std::size_t> owner() const {
    return count_ == 1 ? std::optional(place_) : std::nullopt;
  }
  [[nodiscard]] bool owns_messages() const { return outcome_.committed == 0 && !kept_; }

  dbq::QueueReader& reader_;
  std::span<const dbq::Message> messages_;
  const definitions::Service& settings_;
  Host& host_;
  Witness* const witness_ = host_.witness();
  std::size_t place_ = 0;
  std::size_t count_ = 1;
  std::size_t index_ = 0;
  std::deque<Frame> frames_;  // For the given messages, as far as the service has turned.
  std::deque<Frame> calls_;
  bool has_trace_context_ = false;
  std::optional<Failure> failure_;
  std::optional<Failure> kept_;  // The rollback that the service went on from.
  std::optional<std::string> lent_xid_;
  bool holding_ = false;
  bool ends_batch_ = false;
  Outcome outcome_;
};

}  // namespace tpmon::services
