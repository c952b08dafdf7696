// tpmon top.

#include <fmt/chrono.h>
#include <unistd.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <thread>

#include "base/clock.hpp"
#include "dbq/queue/upkeep.hpp"
#include "monitor/admin/key_control.hpp"
#include "monitor/admin/queue_watch.hpp"
#include "monitor/cli/command.hpp"
#include "monitor/cli/context.hpp"
#include "monitor/cli/output.hpp"
#include "monitor/cli/queue_rows.hpp"
#include "monitor/cli/screen.hpp"

namespace tpmon::cli {
namespace {

using Look = ScreenLine::Look;

// Looks at the queues, and gives each its rates since the last look.
class Meter {
 public:
  explicit Meter(const Arguments& arguments) : arguments_(arguments) {}

  Json look() {
    try {
      if (!context_) context_.emplace("top", arguments_);
      return look_through(*context_);
    } catch (const Error&) {
      context_.reset();
      throw;
    }
  }

 private:
  Json look_through(Context& context) {
    const dbq::QueueFilter filter{context.optional_target()};
    if (filter.target) context.database_of(*filter.target);
    std::int64_t dead_letters = 0;
    for (const std::string& home : context.databases().homes()) {
      dbq::take_overdue_censuses(context.databases().at(home), filter.target);
      dead_letters += dbq::count_dead_letters(context.databases().at(home));
    }
    Json rows = admin::gather_queues(context.databases(), filter);
    constexpr int most_keys_shown = 3;
    admin::add_held_keys(context.databases(), rows, most_keys_shown);
    admin::add_waiting_keys(context.databases(), rows, most_keys_shown);
    rates_.measure(rows);
    admin::sort_by_urgency(rows);
    return {{"queue_manager", dbq::manager_name(context.databases().manager())},
            {"monitors", dbq::count_monitors(context.databases().manager())},
            {"dead_letters", dead_letters},
            {"queues", rows}};
  }

  const Arguments& arguments_;
  std::optional<Context> context_;
  admin::RateMeter rates_;
};

std::string rate(const Json& value) {
  return value.is_null() ? "-" : fmt::format("{:.{}f}", value.get<double>(), value > 0 && value < 10 ? 1 : 0);
}

// At spaces, and to no more than three lines each.
std::vector<ScreenLine> folded(const std::vector<ScreenLine>& lines, std::size_t width) {
  constexpr std::string_view indent = "    ";
  std::vector<ScreenLine> result;
  for (ScreenLine rest : lines) {
    for (int folds = 0; folds < 2 && rest.text.size() >= width; ++folds) {
      const std::size_t space = rest.text.rfind(' ', width - 1);
      if (space == std::string::npos || space <= indent.size()) break;
      result.push_back({rest.text.substr(0, space), rest.look});
      rest.text.replace(0, space + 1, indent);
    }
    result.push_back(rest);
  }
  return result;
}

std::vector<ScreenLine> lines_of(const Json& view, std::size_t most_lines, std::size_t most_columns) {
  const Json& rows = view["queues"];
  std::size_t width = 5;
  std::int64_t waiting = 0;
  for (const Json& row : rows) {
    width = std::max(width, display(row["queue"]).size());
    waiting += row["depth"].get<std::int64_t>();
  }
  const auto columns = [&](const auto&... cells) {
    return fmt::format("{1:<{0}} {2:>9} {3:>6} {4:>7} {5:>7}  {6}", width, cells...);
  };
  std::vector<ScreenLine> lines{
      {fmt::format("{}  {:%T}  {}, {} waiting, {}", display(view["queue_manager"]),
                   fmt::localtime(std::time(nullptr)), counted(view["monitors"], "monitor"), waiting,
                   counted(view["dead_letters"], "dead letter")),
       Look::heading},
      {},
      {columns("QUEUE", "DEPTH", "OLDEST", "IN/S", "OUT/S", "STATE"), Look::heading}};
  for (std::size_t shown = 0; shown < rows.size(); ++shown) {
    const Json& row = rows[shown];
    const std::string cause = cause_of(row);
    const std::string way = row["forward_to"].is_null() ? "" : "on the way to " + display(row["forward_to"]) + " ";
    std::vector<ScreenLine> own{{columns(display(row["queue"]), display(row["depth"]), age(row["oldest_age_s"]),
                                         rate(row["in_per_s"]), rate(row["out_per_s"]), way + cause),
                                 cause.empty() ? Look::plain : Look::trouble}};
    if (!row["remedy"].is_null()) own.push_back({"  remedy: " + display(row["remedy"])});
    for (const std::string& line : held_key_lines(row)) own.push_back({"  " + line});
    for (const std::string& line : waiting_key_lines(row)) own.push_back({"  " + line});
    const auto fits = [&](const std::vector<ScreenLine>& more) {
      return lines.size() + more.size() + (shown + 1 < rows.size() ? 1 : 0) <= most_lines;
    };
    if (auto whole = folded(own, most_columns); !cause.empty() && fits(whole)) own = std::move(whole);
    if (!fits(own)) {
      lines.push_back({fmt::format("and {} more; eedbqls lists them all", rows.size() - shown)});
      break;
    }
    lines.insert(lines.end(), own.begin(), own.end());
  }
  return lines;
}

void top(Context& context) {
  const std::chrono::milliseconds interval =
      context.arguments.duration("--interval").value_or(std::chrono::seconds(1));
  if (interval.count() < 100) throw Error(Reason::usage, "--interval is at least 100ms");
  Meter meter(context.arguments);
  Json view = meter.look();
  if (context.json() || isatty(STDOUT_FILENO) == 0) {
    std::this_thread::sleep_for(interval);
    view = meter.look();
    if (context.json()) return print_json(view);
    for (const ScreenLine& line : lines_of(view, SIZE_MAX, SIZE_MAX))
      print_bytes(line.text.substr(0, line.text.find_last_not_of(' ') + 1) + "\n");
    return;
  }
  const Screen screen;
  for (ScreenLine foot{"q quits"};;) {
    std::vector<ScreenLine> lines = lines_of(view, std::max(2, Screen::height()) - 1, Screen::width());
    lines.resize(std::max(2, Screen::height()) - 1);
    lines.push_back(foot);
    Screen::draw(lines);
    if (!Screen::wait_until(Clock::now() + interval)) return;
    try {
      view = meter.look();
      foot = {"q quits"};
    } catch (const Error& error) {
      if (error.reason() != Reason::unreachable) throw;
      foot = {"These figures are old: " + display(error.what()), Look::trouble};
    }
  }
}

}  // namespace

Commands top_commands() {
  return {{"top",
           "",
           "Watch the queues, their rates, and why any is not moving",
           {queue_option, group_option, {"--interval", "SECONDS", "between looks; default 1"}},
           top}};
}

}  // namespace tpmon::cli
