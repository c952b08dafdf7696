#pragma once

// The hot path: prepared statements that travel together and cost one round trip.

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "dbq/pg/connection.hpp"
#include "dbq/pg/ids.hpp"

namespace tpmon::dbq {

enum class Phase {
  read,
  setup,  // Gives the transaction the service's role and settings.
  service,
  removal,
  commit,
};

// What a statement was queued for. This decides who is charged for its error, whenever that surfaces.
struct Purpose {
  Phase phase = Phase::service;
  std::optional<std::size_t> message;  // Its place in the batch; none when the statement serves all of it.
  // The statement serves that message and those after it, and gives a row as it finishes with each.
  bool has_row_for_each = false;
};

// What the server said of an error beside its words, which may be in any language.
struct Diagnosis {
  // The queue that the statement was putting to, if that queue inhibits itself on a write fault.
  std::string put_to;
  std::string source_function;     // In the server's own code.
  bool has_context = false;        // It arose inside a function or a parameter, not in the statement itself.
  std::vector<std::string> names;  // Of the table, column, constraint and so on that it is about.
  std::string last_words;          // The SQLSTATE with which the server ended the session, if it gave one.
  std::string statement;           // The name under which it was prepared.
};

class StatementError : public Error {
 public:
  StatementError(const Error& error, Purpose purpose, Diagnosis diagnosis = {})
      : Error(error), purpose_(purpose), diagnosis_(std::move(diagnosis)) {}

  [[nodiscard]] const Purpose& purpose() const { return purpose_; }
  [[nodiscard]] const Diagnosis& diagnosis() const { return diagnosis_; }

 private:
  Purpose purpose_;
  Diagnosis diagnosis_;
};

class Pipeline {
 public:
  explicit Pipeline(Connection connection);
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;

  // The result, if wanted, is stored by the next flush. Many queued statements flush by themselves.
  void queue(std::string_view sql, const Params& params, const Purpose& purpose, Result* result = nullptr,
             Format format = Format::text);
  // Runs what is queued. Throws StatementError for the first that fails; those after it are skipped.
  void flush();

  // Flushes and leaves pipeline mode, for plain calls in the same transaction. The next queue() returns to it.
  Connection& connection();
  // Meaningful only when nothing is queued.
  [[nodiscard]] bool in_transaction() const;

  // Runs what `queue_work` queues in a transaction. After an Error, call roll_back().
  void commit_together(const std::function<void()>& queue_work);
  // Makes every later call fail, for those that still share it.
  void cut() { connection_.watch()->cut(); }
  // Ends the transaction, if one is open.
  void roll_back();

  // Starts noting the errors of statements that others run on the connection, for last_foreign_error().
  void watch_foreign_statements();
  // The one that failed the transaction, if it has failed.
  [[nodiscard]] std::optional<StatementError> last_foreign_error(const Purpose& purpose);

  // For an error that came from connection(), and not from a queued statement.
  [[nodiscard]] StatementError diagnose(const Error& error, const Purpose& purpose) const;

  // Has every statement prepared afresh, as one must be after its tables have changed shape.
  void forget_statements();
  // After a rollback: whether the error came of a statement or a plan made before its tables changed shape.
  bool came_of_old_plan(const StatementError& error);

  // The handler gets each notice with the purpose of the statement that raised it. If that has a row for each
  // message, the notice may also be the next message's, since libpq reads on past a row before it returns it.
  using NoticeHandler = std::function<void(const std::string& text, const Purpose& purpose)>;
  void on_notice(NoticeHandler handler) { notice_handler_ = std::move(handler); }

  // Makes it a session for services. It has the settings of its role, and whatever a service does to it between
  // lend() and renew() is undone.
  void serve_for(MonitorId monitor);
  void lend();
  [[nodiscard]] bool is_lent() const { return state_ == State::lent; }
  // Outside a transaction.
  void renew();
  // Also undoes what only another service could trip over.
  void hand_over();
  // renew() in two halves, so that it can travel with a commit. With `resumed`, it also takes that queue for a
  // reader that resumes, and the transaction goes on. Otherwise the caller must commit it.
  void queue_renewal(std::optional<QueueId> resumed = {}, Result* announced = nullptr);
  void note_renewed(bool committed) { state_ = committed ? State::renewed : State::renewed_until_rollback; }
  // Renews it again if the rollback has undone that.
  void note_rollback();

 private:
  struct Pending {
    Purpose purpose;
    Result* result = nullptr;
    std::string prepares;  // The SQL, when this is its preparation and not its execution.
    std::string name;
  };
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  const std::string& prepare(std::string_view sql, const Purpose& purpose);

  Result next_result(Purpose& purpose);
  void finish_foreign_statement();
  bool take_notice(const pg_result* notice);
  [[nodiscard]] StatementError diagnose(const Error& error, const Pending& statement,
                                        const pg_result* result) const;
  [[nodiscard]] StatementError lost(const Purpose& purpose) const { return diagnose(connection_.lost(), purpose); }

  Connection connection_;
  std::vector<Pending> pending_;
  std::unordered_map<std::string, std::string, Hash, std::equal_to<>> names_;
  std::uint64_t prepared_ = 0;
  std::optional<StatementError> last_error_;
  std::string last_put_to_;
  std::string last_words_;
  NoticeHandler notice_handler_;
  Purpose reading_for_;  // Of the statement whose reply is being read.
  MonitorId monitor_{};
  enum class State { renewed, renewed_until_rollback, lent } state_ = State::renewed;
  bool plans_are_new_ = true;    // None is older than the last forget_statements().
  bool lent_new_plans_ = false;  // That was so when it was last lent.
};

}  // namespace tpmon::dbq
