#include "monitor/cli/load_meter.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "base/standard_error.hpp"

namespace tpmon::cli {

LoadMeter::LoadMeter(dbq::Load& request) {
  if (isatty(STDERR_FILENO) == 1) request.on_advance = [this](const dbq::LoadAdvance& advance) { draw(advance); };
}

void LoadMeter::draw(const dbq::LoadAdvance& advance) {
  if (Clock::now() < due_) return;
  due_ = Clock::now() + std::chrono::milliseconds(200);
  is_drawn_ = true;
  if (advance.share_checked)
    return print_stderr(fmt::format("\r\033[KChecking the input: {:.0f}%", 100 * *advance.share_checked));
  const std::string of = advance.records ? fmt::format(" of {}", fmt::group_digits(*advance.records)) : "";
  print_stderr(fmt::format("\r\033[K{}{} records are in", fmt::group_digits(advance.records_in), of));
}

void LoadMeter::wipe() {
  if (is_drawn_.exchange(false)) print_stderr("\r\033[K");
}

}  // namespace tpmon::cli
