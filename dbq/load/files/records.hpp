#pragma once

// The one reader of batch files. It gives each record's body, key and dedup id, and never holds the whole file.

#include <chrono>
#include <functional>
#include <optional>
#include <string>

#include "dbq/load/files/fixed_records.hpp"

namespace tpmon::dbq {

struct Record {
  std::string body;
  std::string key;
  std::string dedup;
};

class RecordReader {
 public:
  // "-" is standard input.
  RecordReader(const std::string& path, RecordFormat format, const StopSignals* signals = nullptr);

  // Whether check() should come first: it needs no copy of the input, or the format cannot be read without it.
  [[nodiscard]] bool wants_check() const;
  // Reads all of the input, and throws if any record after the first `skipped` is bad. Then it starts again, and
  // every pass gives the same records or throws. Returns how many records it gave to `each`.
  std::int64_t check(std::int64_t skipped, const std::function<void(const Record&)>& each = {});
  // After check(): the control totals that it found to be right.
  [[nodiscard]] const Json& totals() const { return *totals_; }
  void rewind();

  // Null at the end of the input. The record lasts until the next call. A bad one throws, naming its place.
  Record* next();
  // Passes records without examining them. Returns how many there were.
  std::int64_t skip(std::int64_t records);
  // Whether next() can answer without waiting for a writer.
  [[nodiscard]] bool ready(std::chrono::milliseconds patience);

  [[nodiscard]] const Input& input() const { return source_.input; }
  // Whether a call has thrown for what the input holds.
  [[nodiscard]] bool has_refused() const { return has_refused_; }
  // It is called now and then during check().
  std::function<void()> on_block = [] {};

 private:
  [[nodiscard]] FixedForm fixed_form() const;
  void start_pass();
  bool cut();
  bool advance();
  void make_identifier(std::string& value, const char* what) const;

  const RecordFormat format_;
  InputBuffer source_;
  std::optional<std::pair<FixedForm, Reading>> reading_;
  std::unique_ptr<Cutter> cutter_;
  bool is_ahead_ = false;  // The cutter has a record that has not been given out.
  bool is_checking_ = false;
  bool has_refused_ = false;
  Record record_;
  std::shared_ptr<const Json> totals_;
};

}  // namespace tpmon::dbq
