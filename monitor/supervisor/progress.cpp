#include "monitor/supervisor/progress.hpp"
#include "base/standard_error.hpp"

#include <fmt/format.h>

#include <utility>

namespace tpmon::supervisor {

void ProgressLine::draw(std::int64_t waiting) {
  const auto now = Clock::now();
  const std::uint64_t processed = shared_.tallies.total(&worker::Tally::processed);
  const double latest = static_cast<double>(processed - std::exchange(processed_, processed)) /
                        std::chrono::duration<double>(now - std::exchange(drawn_at_, now)).count();
  rate_ = rate_ == 0 ? latest : (rate_ + latest) / 2;
  print_stderr(fmt::format("\r\033[Kprocessed {}  waiting {}  {:.0f}/s  rollbacks {}  dead {}",
                           fmt::group_digits(processed), fmt::group_digits(waiting), rate_,
                           shared_.tallies.total(&worker::Tally::rollbacks),
                           shared_.tallies.total(&worker::Tally::dead)));
}

void ProgressLine::wipe() {
  print_stderr("\r\033[K");
}

}  // namespace tpmon::supervisor
