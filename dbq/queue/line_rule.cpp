#include "dbq/queue/line_rule.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "dbq/pg/situation.hpp"

namespace tpmon::dbq {

LineRule::Verdict LineRule::judge(bool with_line_end) const {
  if (printed_line_end_) return Verdict::stop;
  if (!with_line_end) return Verdict::print;
  return printed_ == 0 ? Verdict::print_if_alone : Verdict::stop;
}

void LineRule::note_printed(std::string_view body) {
  ++printed_;
  printed_line_end_ = has_line_end(body);
}

void LineRule::stop() const {
  throw Advised(
      Error(Reason::refused,
            "stopped after " + counted(printed_, "message") +
                (printed_line_end_ ? ": its body has a line end, so the next could not be told from it"
                                   : ": the next body has a line end, and would look like several messages")),
      Situation::body_with_line_end);
}

}  // namespace tpmon::dbq
