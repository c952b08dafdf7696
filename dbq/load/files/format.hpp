#pragma once

// How a file is to be read. All of it is stated, and none is guessed from the file.

#include <memory>
#include <optional>
#include <string>

#include "base/values.hpp"
#include "definitions/layout/layout.hpp"

namespace tpmon::dbq {

// In place of an encoding, for bytes that pass unchanged.
inline const std::string no_encoding = "binary";

struct RecordFormat {
  enum class Framing { lines, json, csv, whole, fixed };

  Framing framing = Framing::lines;
  // With none, whole and fixed-length records are bytes, and all others UTF-8.
  std::optional<std::string> encoding;
  std::size_t length = 0;
  bool is_unbroken = false;  // Fixed-length records have nothing between them or after them.
  std::optional<char> separator;
  std::int64_t title_rows = 0;
  std::vector<std::string> columns;  // Their names, for a CSV file with no header row.
  std::shared_ptr<const definitions::Layout> layout;

  std::optional<std::string> key;
  std::optional<std::string> key_field;
  std::optional<ByteRange> key_bytes;
  std::optional<std::string> dedup;
  std::optional<std::string> dedup_field;

  [[nodiscard]] bool has_key() const { return key || key_field || key_bytes; }
  [[nodiscard]] bool has_dedup() const { return dedup || dedup_field; }
  [[nodiscard]] bool names_encoding() const { return encoding && encoding != no_encoding; }
  // An editor may have saved the file so. The places of its fields then count the bytes that it had before.
  [[nodiscard]] bool names_unicode() const { return encoding && encoding->starts_with("UTF"); }
};

inline RecordFormat format_of(const std::shared_ptr<const definitions::Layout>& layout) {
  return {.framing = layout->is_csv ? RecordFormat::Framing::csv : RecordFormat::Framing::fixed,
          .encoding = layout->encoding,
          .length = layout->record_length,
          .separator = layout->separator == ',' ? std::nullopt : std::optional(layout->separator),
          .title_rows = layout->title_rows,
          .layout = layout};
}

}  // namespace tpmon::dbq
