#include "dbq/load/loader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <filesystem>

#include "base/clock.hpp"
#include "base/digest.hpp"
#include "dbq/pg/canceller.hpp"

namespace tpmon::dbq {
namespace {

constexpr std::size_t chunk_records = 5000;
constexpr std::size_t chunk_bytes = std::size_t{2} << 20;

class Loader {
 public:
  Loader(Sink& sink, const Load& request, LoadWatch& watch)
      : request_(request), watch_(watch), reader_(request.path, request.format, &watch.signals), sink_(sink) {
    watch_.cancel_with(sink.canceller());
    reader_.on_block = [this] { request_.on_advance({.share_checked = reader_.input().share_read()}); };
  }

  Loaded run() {
    try {
      // The first two promise all of the input or a clean rerun, so even a pipe is checked before the first put.
      if (request_.job || request_.atomic || reader_.wants_check()) survey();
      if (request_.job) resume_job();
      if (request_.atomic) {
        put_all_at_once();
      } else {
        put_in_chunks();
      }
      return loaded_;
    } catch (const Error& error) {
      throw explained(error);
    }
  }

 private:
  void survey() {
    Digest digest;
    file_.records = reader_.check(request_.skip, [&](const Record& record) {
      if (request_.job) digest.add(std::to_string(record.body.size()) + ":").add(record.body);
    });
    is_surveyed_ = true;
    file_.digest = digest.hex();
    file_.path = request_.path == "-" ? reader_.input().name() : std::filesystem::absolute(request_.path).string();
  }

  void resume_job() {
    progress_.skipped = loaded_.skipped = sink_.resume_job(file_);
    progress_.job_records = file_.records;
    progress_.chosen_queue = sink_.chosen_queue();
    watch_.note(progress_);
  }

  void skip_records() {
    progress_.skipped = loaded_.skipped = reader_.skip(request_.job ? loaded_.skipped : request_.skip);
  }

  [[nodiscard]] std::int64_t records_in() const { return loaded_.skipped + loaded_.submitted + loaded_.duplicate; }

  // With a record held, it waits no longer than `patience` for each further one.
  void hold(std::size_t chunks, std::chrono::milliseconds patience) {
    try {
      while (!bad_record_ && held_.size() < chunks * chunk_records && held_bytes_ < chunks * chunk_bytes &&
             (held_.empty() || reader_.ready(patience))) {
        Record* record = reader_.next();
        if (record == nullptr) break;
        held_bytes_ += record->body.size() + request_.properties.size();
        held_.push_back(std::move(*record));
      }
    } catch (const Error&) {
      bad_record_ = std::current_exception();
    }
  }

  // A bad record is thrown only when those before it are in, so that the count says where to go on.
  bool read_ahead() {
    // A busy writer gets a moment, so that its records do not each take a commit.
    hold(1, std::chrono::milliseconds(5));
    if (held_.empty() && bad_record_) std::rethrow_exception(bad_record_);
    return !held_.empty();
  }

  struct Sent {
    std::size_t records;
    std::int64_t accepted;
  };

  Sent send(std::size_t count) {
    watch_.signals.check();
    // Holding more leaves these in place.
    std::vector<const Record*> records(count);
    for (std::size_t i = 0; i < count; ++i) records[i] = &held_[i];
    return {count, sink_.send(records, records_in() + 1, [this] { hold(2, {}); })};
  }

  void count(const Sent& sent) {
    loaded_.submitted += sent.accepted;
    loaded_.duplicate += static_cast<std::int64_t>(sent.records) - sent.accepted;
    for (std::size_t i = 0; i < sent.records; ++i) {
      held_bytes_ -= held_.front().body.size() + request_.properties.size();
      held_.pop_front();
    }
    request_.on_advance({.records_in = records_in(),
                         .records = is_surveyed_ ? std::optional(file_.records + request_.skip) : std::nullopt});
  }

  void commit(std::int64_t records) {
    try {
      sink_.commit([&] {
        // Only the answer to a resend can settle the doubt, so a signal does not prevent one.
        if (progress_.in_doubt > 0) return;
        note_doubt(records);
        watch_.signals.check();
      });
    } catch (const Error& error) {
      if (error.reason() != Reason::unreachable) note_doubt(0);
      throw;
    }
    progress_.committed += records;
    progress_.chosen_queue = sink_.chosen_queue();
    note_doubt(0);
  }

  void note_doubt(std::int64_t records) {
    progress_.in_doubt = records;
    watch_.note(progress_);
  }

  // In the error's handler: throws it on, unless it is worth another try.
  void wait_after(const Error& error) {
    if (error.reason() != Reason::queue_full && error.reason() != Reason::contention) throw;
    if (!waiting_since_) waiting_since_ = Clock::now();
    const auto waited = Clock::now() - *waiting_since_;
    if (waited >= request_.wait) throw;
    sink_.tidy();
    using std::chrono::milliseconds;
    watch_.signals.pause(std::clamp(std::chrono::ceil<milliseconds>(waited / 2), milliseconds(5),
                                    milliseconds(request_.atomic ? 1000 : 200)));
  }

  void put_in_chunks() {
    skip_records();
    std::size_t most = chunk_records;
    std::int64_t counted_at = records_in();
    while (read_ahead()) {
      const std::size_t records = std::min(most, held_.size());
      try {
        const Sent sent = send(records);
        commit(static_cast<std::int64_t>(records));
        count(sent);
        most = std::min(chunk_records, most * 2);
        waiting_since_.reset();
      } catch (const Error& error) {
        sink_.roll_back();
        // Smaller chunks fill a queue to its capacity.
        most = std::max<std::size_t>(1, records / 4);
        if (error.reason() != Reason::queue_full || records == 1) wait_after(error);
      }
      if (constexpr int census_records = 50'000; records_in() - counted_at >= census_records) {
        sink_.tidy();
        counted_at = records_in();
      }
    }
  }

  void put_all_at_once() {
    while (true) {
      try {
        skip_records();
        while (read_ahead()) count(send(held_.size()));
        commit(loaded_.submitted + loaded_.duplicate);
        return;
      } catch (const Error& error) {
        loaded_.submitted = loaded_.duplicate = 0;
        sink_.roll_back();
        if (error.reason() == Reason::queue_full) check_it_could_fit();
        wait_after(error);
        held_.clear();
        held_bytes_ = 0;
        reader_.rewind();
      }
    }
  }

  void check_it_could_fit() {
    const auto room = sink_.capacity();
    if (room && !request_.format.has_dedup() && file_.records + request_.skip - loaded_.skipped > *room) {
      throw Advised(Error(Reason::refused,
                          fmt::format("{} records can never fit in one transaction: {} is full at {} messages",
                                      file_.records, request_.target.name, *room)),
                    Situation::never_fits_at_once);
    }
  }

  LoadFailure explained(const Error& error) {
    if (watch_.signals.has_come() && (error.reason() == Reason::not_yet || was_cancelled(error)))
      return {StopSignals::error(), Ending::interruption, progress_};
    const std::string inhibited =
        sink_.inhibit_after(error) ? "; " + request_.target.name + " is now write-inhibited" : "";
    // A bad record that was read ahead is not the cause while those before it are still held.
    const Ending ending = reader_.input().has_changed()            ? Ending::changed_input
                          : reader_.has_refused() && held_.empty() ? Ending::bad_record
                                                                   : Ending::failure;
    LoadFailure failure({error.reason(), error.what() + inhibited, error.hint(), error.sqlstate()}, ending,
                        progress_);
    if (const auto* advised = dynamic_cast<const Advised*>(&error)) failure.advised = *advised;
    return failure;
  }

  const Load& request_;
  LoadWatch& watch_;
  RecordReader reader_;
  Sink& sink_;
  LoadProgress progress_;
  JobFile file_;
  bool is_surveyed_ = false;
  std::deque<Record> held_;
  std::size_t held_bytes_ = 0;
  std::exception_ptr bad_record_;
  std::optional<Clock::time_point> waiting_since_;
  Loaded loaded_;
};

}  // namespace

Loaded load(Sink& sink, const Load& request, LoadWatch& watch) {
  // NOLINTNEXTLINE(clang-analyzer-core.StackAddressEscape): the result is three numbers.
  return Loader(sink, request, watch).run();
}

}  // namespace tpmon::dbq
