#pragma once

// Cuts a batch file into records, and finds each one's key and dedup id. It never holds the whole file.

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "dbq/load/input.hpp"

namespace tpmon::dbq {

struct RecordFormat {
  enum class Framing { lines, whole, fixed };
  struct Columns {
    std::size_t from = 0;  // Counted from 1, and inclusive.
    std::size_t to = 0;
  };

  Framing framing = Framing::lines;
  std::size_t length = 0;
  std::optional<std::string> key;
  std::optional<std::string> key_field;
  std::optional<Columns> key_bytes;
  std::optional<std::string> dedup;
  std::optional<std::string> dedup_field;

  [[nodiscard]] bool has_key() const { return key || key_field || key_bytes; }
  [[nodiscard]] bool has_dedup() const { return dedup || dedup_field; }
};

struct Record {
  std::string body;
  std::string key;
  std::string dedup;
};

class RecordReader {
 public:
  // "-" is standard input.
  RecordReader(const std::string& path, RecordFormat format, const StopSignals* signals = nullptr);

  // Nothing at the end of the input. A bad record throws, naming its place.
  std::optional<Record> next();
  // Passes a record without examining it. Returns false at the end.
  bool skip();
  // Whether next() can answer without waiting for a writer.
  [[nodiscard]] bool ready(std::chrono::milliseconds patience);

  // As in Input: every pass gives the first one's records, or throws.
  void make_repeatable() { input_.make_repeatable(); }
  void rewind();
  [[nodiscard]] bool has_changed() const { return input_.has_changed(); }

  [[nodiscard]] const std::string& name() const { return input_.name(); }

 private:
  std::optional<std::string_view> next_body();
  std::optional<std::string_view> next_line();
  std::optional<std::string_view> next_block(std::size_t length);
  void read_start_of_text();
  bool fill();
  [[nodiscard]] std::string_view unread() const { return std::string_view(buffer_).substr(start_); }
  [[nodiscard]] std::string identifier(std::string value, const char* what) const;
  [[nodiscard]] Error at_place(Reason reason, const std::string& problem) const;

  Input input_;
  RecordFormat format_;
  std::string buffer_;
  std::size_t start_ = 0;
  bool ended_ = false;
  char line_end_ = '\n';
  std::int64_t place_ = 0;  // The number of the last line or record read.
};

}  // namespace tpmon::dbq
