#pragma once

// The part of an input that has been read and not yet cut into records, and the place that the cutting has reached.

#include <optional>
#include <string>
#include <string_view>

#include "base/encoding.hpp"
#include "dbq/load/files/input.hpp"
#include "dbq/pg/situation.hpp"

namespace tpmon::dbq {

class InputBuffer {
 public:
  InputBuffer(const std::string& path, const StopSignals* signals) : input(path, signals) {}

  // Call it before reading. The input is then converted as it is read.
  void convert(const std::string& from, const std::string& to = utf8);

  [[nodiscard]] std::string_view unread() const { return std::string_view(buffer_).substr(start_); }
  // The bytes stay where they are until the next fill.
  std::string_view take(std::size_t size);
  // Takes the bytes up to and with the next of these marks, or at the end all that are left. Nothing until they
  // have been read. Past `longest` it takes what there is.
  std::optional<std::string_view> take_through(std::string_view marks, std::size_t longest);
  // Whether nothing is left to read beyond unread().
  [[nodiscard]] bool ended() const { return ended_; }
  void fill();
  void rewind();

  // The input's name and place, and the problem.
  [[nodiscard]] Error refusal(const std::string& problem, Reason reason = Reason::refused) const;
  // Throws unless this part of the input is UTF-8 with no NUL.
  void check_text(std::string_view text) const;
  // For text that its encoding does not allow. `what` is the start of the problem.
  [[noreturn]] void refuse_text(const std::string& what, std::string_view bytes) const;

  Input input;
  std::string encoding = utf8;  // The input's, for errors.
  const char* unit = "line";
  std::int64_t place = 0;  // The number of the line or record in hand.

 private:
  void append_converted();

  std::optional<Converter> to_utf8_;
  std::optional<Converter> from_utf8_;
  bool ends_lines_with_nel_ = false;
  std::string buffer_;
  std::size_t start_ = 0;
  std::size_t searched_ = 0;
  std::string first_bytes_;
  bool ended_ = false;
};

}  // namespace tpmon::dbq
