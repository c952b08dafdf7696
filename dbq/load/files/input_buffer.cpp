#include "dbq/load/files/input_buffer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <utility>

#include "base/files.hpp"
#include "base/text.hpp"

namespace tpmon::dbq {

void InputBuffer::convert(const std::string& from, const std::string& to) {
  encoding = from;
  if (from == to) return;
  to_utf8_.emplace(from, utf8);
  if (to != utf8) from_utf8_.emplace(utf8, to);
  ends_lines_with_nel_ = is_ebcdic(from);
}

std::string_view InputBuffer::take(std::size_t size) {
  const std::string_view taken = unread().substr(0, size);
  start_ += taken.size();
  searched_ = 0;
  return taken;
}

std::optional<std::string_view> InputBuffer::take_through(std::string_view marks, std::size_t longest) {
  const std::string_view all = unread();
  std::size_t end = std::string_view::npos;
  // A short stretch at a time, so that a mark which the input lacks is not sought to the buffer's end for each
  // line.
  for (constexpr std::size_t stretch = 256; end == std::string_view::npos && searched_ < all.size();) {
    const std::size_t limit = std::min(all.size(), searched_ + stretch);
    for (const char mark : marks) end = std::min(end, all.substr(0, std::min(end, limit)).find(mark, searched_));
    searched_ = limit;
  }
  if (end != std::string_view::npos) return take(end + 1);
  if (all.size() > longest || (ended_ && !all.empty())) return take(all.size());
  return std::nullopt;
}

void InputBuffer::fill() {
  buffer_.erase(0, std::exchange(start_, 0));
  if (to_utf8_) return append_converted();
  ended_ = !input.append_block(buffer_);
  if (first_bytes_.empty()) first_bytes_ = buffer_.substr(0, 4);
}

void InputBuffer::append_converted() {
  std::string block;
  ended_ = !input.append_block(block);
  std::string text;
  to_utf8_->convert_part(block, ended_, text);
  if (first_bytes_.empty()) {
    first_bytes_ = block.substr(0, 4);
    if (block.starts_with("\ufeff") && !text.starts_with("\ufeff")) {
      throw Advised(Error(Reason::refused, fmt::format("{} starts with UTF-8's byte-order mark, so it is not {}",
                                                       input.name(), encoding)),
                    Situation::not_text, utf8);
    }
  }
  if (ends_lines_with_nel_) boost::replace_all(text, "\u0085", "\n");
  if (!from_utf8_) {
    buffer_ += text;
    return;
  }
  boost::replace_all(text, "\ufeff", "");
  from_utf8_->convert_part(text, ended_, buffer_);
}

void InputBuffer::rewind() {
  input.rewind();
  if (to_utf8_) to_utf8_->reset();
  if (from_utf8_) from_utf8_->reset();
  buffer_.clear();
  start_ = searched_ = 0;
  ended_ = false;
  place = 0;
}

Error InputBuffer::refusal(const std::string& problem, Reason reason) const {
  return {reason, fmt::format("{}, {} {}: {}", input.name(), unit, place, problem)};
}

void InputBuffer::check_text(std::string_view text) const {
  if (text.find('\0') != std::string_view::npos || !is_utf8(text)) refuse_text("it", text);
}

// The first bytes only choose the advice.
void InputBuffer::refuse_text(const std::string& what, std::string_view bytes) const {
  const bool has_nul = bytes.find('\0') != std::string_view::npos;
  const Error error =
      refusal(fmt::format("{} is not {} text{}", what, encoding, has_nul ? ", as it holds a NUL" : ""));
  const std::string_view first = first_bytes_;
  if (first.starts_with("\x1f\x8b")) throw Advised(error, Situation::gzip_input, input.name());
  if (first.starts_with("PK\3\4") || first.starts_with("\xd0\xcf\x11\xe0"))
    throw Advised(error, Situation::archive_input);
  const auto is_nul = [&](std::size_t at) { return first.size() == 4 && first[at] == '\0'; };
  const char* likely = first.starts_with("\xff\xfe") || first.starts_with("\xfe\xff") ? "UTF-16"
                       : !is_nul(0) && is_nul(1) && is_nul(3)                         ? "UTF-16LE"
                       : is_nul(0) && !is_nul(1) && is_nul(2)                         ? "UTF-16BE"
                                                                                      : "";
  throw Advised(error, Situation::not_text, likely == encoding ? "" : likely);
}

}  // namespace tpmon::dbq
