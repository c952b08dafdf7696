// Each line is a record, or the whole input is one.

#include <utility>

#include "base/files.hpp"
#include "base/text.hpp"
#include "dbq/load/files/cutter.hpp"

namespace tpmon::dbq {
namespace {

class LineCutter final : public Cutter {
 public:
  LineCutter(InputBuffer& source, const RecordFormat& format)
      : Cutter(source), is_text_(format.encoding != no_encoding), is_json_(format.key_field || format.dedup_field) {
    if (!format.names_encoding() || format.names_unicode()) return;
    to_file_.emplace(utf8, *format.encoding);
    from_file_.emplace(*format.encoding, utf8);
  }

  bool advance() override {
    if (!knows_line_end()) return false;
    while (const auto taken = source_.take_through(line_end_, longest_line)) {
      const bool is_ended = taken->ends_with(line_end_);
      // The rest of a line that is too long to be a message.
      if (std::exchange(is_within_line_, !is_ended)) continue;
      ++source_.place;
      line_ = taken->substr(0, taken->size() - (is_ended ? 1 : 0));
      line_ = is_text_ ? without_seam(line_) : without_byte_order_mark(line_);
      while (line_.ends_with('\r') || (is_text_ && line_.ends_with(end_mark))) line_.remove_suffix(1);
      // Blanks can be a record of fixed columns, but never one of JSON.
      if (!(is_json_ ? trim(line_) : line_).empty()) return true;
    }
    return false;
  }

  std::string_view body() override {
    check_length(line_.size());
    if (is_text_) source_.check_text(line_);
    return line_;
  }

  // They are the file's own bytes, since a converted character may take more.
  std::string part(const ByteRange& bytes) override {
    if (!to_file_) return Cutter::part(bytes);
    std::string raw;
    to_file_->convert(line_, raw);
    std::string text;
    return from_file_->convert(part_of(raw, bytes), text) ? text : std::string(bytes.of(raw));
  }

 private:
  // The slack is for a byte-order mark and a CR, which are not part of the message.
  static constexpr std::size_t longest_line = longest_body_bytes + 4;

  // A CR ends lines only if no LF comes as far as the first line could reach.
  bool knows_line_end() {
    if (!line_end_.empty()) return true;
    const std::string_view start = source_.unread();
    if (start.find('\n', std::exchange(searched_, start.size())) != std::string_view::npos) {
      line_end_ = "\n";
    } else if (source_.ended() || start.size() > longest_line) {
      line_end_ = start.find('\r') == std::string_view::npos ? "\n" : "\r";
    }
    return !line_end_.empty();
  }

  const bool is_text_;
  const bool is_json_;
  std::optional<Converter> to_file_;
  std::optional<Converter> from_file_;
  std::string_view line_end_;
  std::size_t searched_ = 0;
  bool is_within_line_ = false;
  std::string_view line_;
};

class WholeCutter final : public Cutter {
 public:
  WholeCutter(InputBuffer& source, const RecordFormat& format) : Cutter(source), is_text_(format.names_encoding()) {
    source.unit = "record";
  }

  bool advance() override {
    if (source_.place > 0 || (!source_.ended() && source_.unread().size() <= longest_body_bytes)) return false;
    source_.place = 1;
    check_length(source_.unread().size());
    return true;
  }

  std::string_view body() override {
    if (!is_text_) return source_.unread();
    source_.check_text(source_.unread());
    return without_byte_order_mark(source_.unread());
  }

 private:
  const bool is_text_;
};

}  // namespace

std::unique_ptr<Cutter> line_cutter(InputBuffer& source, const RecordFormat& format) {
  return std::make_unique<LineCutter>(source, format);
}

std::unique_ptr<Cutter> whole_cutter(InputBuffer& source, const RecordFormat& format) {
  return std::make_unique<WholeCutter>(source, format);
}

}  // namespace tpmon::dbq
