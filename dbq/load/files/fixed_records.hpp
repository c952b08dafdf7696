#pragma once

// Records of one length. Their bytes may be anything, so no byte is taken for a line end because it looks like one.
// There are a few readings, and a file is read by the first that fits all of it.

#include <functional>

#include "dbq/load/files/cutter.hpp"

namespace tpmon::dbq {

struct FixedForm {
  enum class Content { unknown, text, any_bytes };

  FixedForm(std::size_t its_length, Content its_content, bool is_ebcdic);

  std::size_t length;
  Content content;
  bool may_end_short = false;  // Something else will tell if the file was cut within its last line.
  char blank;
  std::string line_ends;   // The bytes that end a line of text.
  std::string tail_bytes;  // Those that may follow the last record.
};

struct Reading {
  enum class Kind {
    exact,       // Nothing stands between the records or after them.
    unbroken,    // Nothing stands between them.
    terminated,  // The same line end follows each.
    text_lines,  // Each is a line of text, which may have lost the blanks at its end.
  };

  Kind kind = Kind::exact;
  std::string line_end;
};

// Reads the source, which must be repeatable, once for each reading that it tries. Throws if none fits.
Reading find_reading(InputBuffer& source, const FixedForm& form, const std::function<void()>& on_block);

class FixedRecords {
 public:
  FixedRecords(InputBuffer& source, FixedForm form, Reading reading);

  // As Cutter::advance().
  bool advance();
  [[nodiscard]] std::string_view record() const { return record_; }

  // For find_reading(), after an error or at the end.
  [[nodiscard]] std::int64_t count() const { return count_; }
  [[nodiscard]] bool holds_other_than_text() const { return holds_other_than_text_; }
  // The first record with a line end in it, unless they keep all their bytes and that is the last part of each.
  [[nodiscard]] std::int64_t first_with_line_end() const { return each_ends_a_line_ ? 0 : first_with_line_end_; }
  // Makes it note those two.
  void look_inside() { looks_inside_ = true; }

 private:
  bool advance_by_length();
  bool advance_by_line();
  [[nodiscard]] bool may_end_in_padding(std::string_view rest) const;
  [[nodiscard]] bool is_tail(std::string_view rest) const;
  void note_content();
  void fit_line(std::string_view line, bool is_ended);
  [[noreturn]] void refuse_length(std::size_t bytes, const std::string& more = {}) const;

  InputBuffer& source_;
  const FixedForm form_;
  const Reading reading_;
  std::string_view record_;
  std::string padded_;
  std::int64_t count_ = 0;
  bool looks_inside_ = false;
  bool holds_other_than_text_ = false;
  bool each_ends_a_line_;
  std::int64_t first_with_line_end_ = 0;
  bool is_after_return_ = false;
  std::int64_t first_with_blanks_ = 0;
  std::int64_t first_short_ = 0;
  std::size_t first_short_bytes_ = 0;
};

std::unique_ptr<Cutter> fixed_cutter(InputBuffer& source, const RecordFormat& format, const FixedForm& form,
                                     const Reading& reading);

}  // namespace tpmon::dbq
