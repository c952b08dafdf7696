#include "dbq/load/files/fixed_records.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/files.hpp"
#include "base/text.hpp"

namespace tpmon::dbq {
namespace {

// ASCII's, which a transfer tool also adds to EBCDIC records, and then EBCDIC's.
constexpr std::array<const char*, 7> record_terminators{"\r\n", "\n", "\r", "\x15", "\x25", "\r\x15", "\r\x25"};

bool is_other_than_text(unsigned char byte) {
  return byte < ' ' &&
         std::string_view("\t\n\r\x0e\x0f\x1a\x1b").find(static_cast<char>(byte)) == std::string_view::npos;
}

// One pass over the source by one reading.
struct Trial {
  Trial(InputBuffer& source, const FixedForm& form, const Reading& reading, const std::function<void()>& on_block)
      : records(source, form, reading) {
    source.rewind();
    if (form.content != FixedForm::Content::any_bytes) records.look_inside();
    while (cuts_on() && !source.ended()) {
      source.fill();
      on_block();
    }
    // Text records hold no line end. Records of unknown content may, but only beside some sign that they are not
    // text.
    const bool is_text = form.content == FixedForm::Content::text ||
                         (!records.holds_other_than_text() && (reading.line_end.empty() || records.count() < 3));
    if (misfit || !is_text || records.first_with_line_end() == 0) return;
    source.place = records.first_with_line_end();
    misfit.emplace(source.refusal("it holds a line end"), Situation::line_end_in_record);
  }

  bool cuts_on() try {
    while (records.advance()) {
    }
    return true;
  } catch (const Advised& error) {
    misfit = error;
    return false;
  }

  FixedRecords records;
  std::optional<Advised> misfit;
};

class FixedCutter final : public Cutter {
 public:
  FixedCutter(InputBuffer& source, const RecordFormat& format, const FixedForm& form, const Reading& reading)
      : Cutter(source), records_(source, form, reading) {
    if (format.names_encoding()) converter_.emplace(format.names_unicode() ? utf8 : *format.encoding, utf8);
  }

  bool advance() override { return records_.advance(); }

  std::string_view body() override {
    if (!converter_) return records_.record();
    text_.clear();
    if (!converter_->convert(records_.record(), text_)) source_.refuse_text("it", {});
    // EBCDIC gives every byte a character, so a packed field would convert, and be ruined.
    const auto is_c1 = [](unsigned char first, unsigned char second) { return first == 0xc2 && second < 0xa0; };
    if (std::ranges::any_of(text_, is_other_than_text) || std::ranges::adjacent_find(text_, is_c1) != text_.end())
      throw Advised(source_.refusal("it holds a control character, as a packed or binary field does"),
                    Situation::binary_fields);
    check_length(text_.size());
    return text_;
  }

  // They are the file's own bytes, since a converted character may take more.
  std::string part(const ByteRange& bytes) override {
    const std::string_view raw = part_of(records_.record(), bytes);
    std::string text;
    return converter_ && converter_->convert(raw, text) ? text : std::string(raw);
  }

 private:
  FixedRecords records_;
  std::optional<Converter> converter_;
  std::string text_;
};

}  // namespace

FixedForm::FixedForm(std::size_t its_length, Content its_content, bool is_ebcdic)
    : length(its_length),
      content(its_content),
      blank(is_ebcdic ? '\x40' : ' '),
      line_ends(is_ebcdic ? "\n\r\x15\x25" : "\n\r"),
      tail_bytes(line_ends + end_mark + (is_ebcdic ? "\x3f" : "")) {}

FixedRecords::FixedRecords(InputBuffer& source, FixedForm form, Reading reading)
    : source_(source),
      form_(std::move(form)),
      reading_(std::move(reading)),
      each_ends_a_line_(form_.content != FixedForm::Content::text) {
  source.unit = reading_.kind == Reading::Kind::text_lines ? "line" : "record";
}

bool FixedRecords::advance() {
  if (!(reading_.kind == Reading::Kind::text_lines ? advance_by_line() : advance_by_length())) return false;
  ++count_;
  return true;
}

// Some transfer tools fill their last block with end marks. A very short record could be just such bytes.
bool FixedRecords::may_end_in_padding(std::string_view rest) const {
  constexpr std::size_t longest_padding = 1 << 16;
  return reading_.kind != Reading::Kind::exact && form_.content != FixedForm::Content::any_bytes &&
         form_.length > 3 && rest.size() <= form_.length + longest_padding && rest.ends_with(end_mark);
}

// Anything else that is as long as a record is one.
bool FixedRecords::is_tail(std::string_view rest) const {
  return source_.ended() && (rest.size() < form_.length || may_end_in_padding(rest)) &&
         rest.find_first_not_of(reading_.kind == Reading::Kind::exact ? "" : form_.tail_bytes) ==
             std::string_view::npos;
}

bool FixedRecords::advance_by_length() {
  const bool is_exact = reading_.kind == Reading::Kind::exact;
  std::string_view rest = source_.unread();
  const bool needs_more =
      rest.size() < (is_exact ? form_.length : 2 * form_.length + 8) || may_end_in_padding(rest);
  if (needs_more && !source_.ended()) return false;
  if (count_ == 0 && !is_exact && form_.length > 3 && form_.content != FixedForm::Content::any_bytes)
    rest.remove_prefix(source_.take(rest.size() - without_byte_order_mark(rest).size()).size());
  if (is_tail(rest)) return false;
  source_.place = count_ + 1;
  if (rest.size() < form_.length) refuse_length(rest.size());
  record_ = source_.take(form_.length);
  if (looks_inside_) note_content();
  if (source_.unread().starts_with(reading_.line_end)) {
    source_.take(reading_.line_end.size());
  } else if (!is_tail(source_.unread())) {
    throw Advised(source_.refusal(fmt::format("no line end follows its {} bytes, as one does after those before it",
                                              form_.length)),
                  Situation::wrong_record_length);
  }
  return true;
}

void FixedRecords::note_content() {
  holds_other_than_text_ = holds_other_than_text_ || std::ranges::any_of(record_, is_other_than_text);
  std::size_t end = std::string_view::npos;
  for (const char mark : form_.line_ends) end = std::min(end, record_.find(mark));
  if (end != std::string_view::npos && first_with_line_end_ == 0) first_with_line_end_ = source_.place;
  each_ends_a_line_ = each_ends_a_line_ && end != std::string_view::npos &&
                      record_.find_first_not_of(form_.line_ends, end) == std::string_view::npos;
}

bool FixedRecords::advance_by_line() {
  while (const auto taken = source_.take_through(form_.line_ends, longest_body_bytes)) {
    if (!std::exchange(is_after_return_, taken->ends_with('\r')) || taken->size() > 1 || is_after_return_)
      ++source_.place;
    const std::string_view line = without_seam(taken->substr(0, taken->find_last_not_of(form_.tail_bytes) + 1));
    const bool is_blank = line.find_first_not_of(form_.blank) == std::string_view::npos;
    if (is_blank && line.size() != form_.length) continue;
    fit_line(line, form_.tail_bytes.find(taken->back()) != std::string::npos);
    return true;
  }
  return false;
}

void FixedRecords::fit_line(std::string_view line, bool is_ended) {
  if (looks_inside_ && form_.content == FixedForm::Content::unknown &&
      std::ranges::any_of(line, is_other_than_text)) {
    holds_other_than_text_ = true;
    refuse_length(line.size());
  }
  if (line.size() > form_.length) refuse_length(line.size());
  if (line.size() < form_.length) {
    if (!is_ended && !form_.may_end_short)
      refuse_length(line.size(), ", and no line end, so the input may have been cut short");
    if (first_short_ == 0) std::tie(first_short_, first_short_bytes_) = std::pair(source_.place, line.size());
  }
  if (first_with_blanks_ == 0 && line.back() == form_.blank) first_with_blanks_ = source_.place;
  // A tool that drops the blanks at the ends of lines drops them all, so this line has lost something else.
  if (first_short_ > 0 && first_with_blanks_ > 0) {
    source_.place = first_short_;
    refuse_length(first_short_bytes_,
                  first_with_blanks_ == first_short_
                      ? ""
                      : fmt::format(", though line {} has kept the blanks at its end", first_with_blanks_));
  }
  padded_ = line;
  padded_.resize(form_.length, form_.blank);
  record_ = padded_;
}

void FixedRecords::refuse_length(std::size_t bytes, const std::string& more) const {
  throw Advised(source_.refusal(fmt::format("it has {}, not {}{}",
                                            counted(static_cast<std::int64_t>(bytes), "byte"), form_.length, more)),
                Situation::wrong_record_length);
}

Reading find_reading(InputBuffer& source, const FixedForm& form, const std::function<void()>& on_block) {
  // Once this many records have had their line end, the file is not an unbroken one, whatever its size.
  const auto decisive = std::clamp<std::int64_t>(static_cast<std::int64_t>(form.length), 8, 16);
  std::optional<Advised> likeliest;
  for (const char* line_end : record_terminators) {
    Reading terminated{Reading::Kind::terminated, line_end};
    const Trial trial(source, form, terminated, on_block);
    if (!trial.misfit) return terminated;
    if (trial.records.count() >= decisive) likeliest = trial.misfit;
  }
  if (!likeliest) likeliest = Trial(source, form, {Reading::Kind::unbroken}, on_block).misfit;
  if (!likeliest) return {Reading::Kind::unbroken};
  if (form.content == FixedForm::Content::any_bytes) throw Advised(*likeliest);

  const Trial lines(source, form, {Reading::Kind::text_lines}, on_block);
  if (!lines.misfit) return {Reading::Kind::text_lines};
  // An unbroken file is one long line, and its fault is better told by its records.
  const bool has_lines =
      lines.records.count() > 0 || source.unread().find_first_not_of(form.tail_bytes) != std::string_view::npos;
  throw Advised(has_lines && !lines.records.holds_other_than_text() ? *lines.misfit : *likeliest);
}

std::unique_ptr<Cutter> fixed_cutter(InputBuffer& source, const RecordFormat& format, const FixedForm& form,
                                     const Reading& reading) {
  return std::make_unique<FixedCutter>(source, format, form, reading);
}

}  // namespace tpmon::dbq
