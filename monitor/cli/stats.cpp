// tpmon stats.

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "dbq/catalog/figures.hpp"
#include "monitor/cli/command.hpp"
#include "monitor/cli/context.hpp"
#include "monitor/cli/message_flags.hpp"
#include "monitor/cli/output.hpp"

namespace tpmon::cli {
namespace {

std::vector<Column> stats_columns(const std::string& by) {
  return {{upper_case(by), by},
          {"PROCESSED", "processed"},
          {"REJECTED", "rejected"},
          {"FAILED", "failed"},
          {"ROLLBACKS", "rollbacks"},
          {"HOLDS", "holds"},
          {"STOPS", "stops"},
          {"TRANSACTIONS", "transactions"},
          {"MEAN WAIT MS", "mean_wait_ms"},
          {"LONGEST WAIT MS", "longest_wait_ms"},
          {"MEAN SERVICE MS", "mean_service_ms"},
          {"LONGEST SERVICE MS", "longest_service_ms"}};
}

template <class Cell>
void print_csv_line(const std::vector<Column>& columns, Cell cell) {
  std::vector<std::string> cells(columns.size());
  std::ranges::transform(columns, cells.begin(),
                         [&](const Column& column) { return csv_cell(cell(column.field)); });
  fmt::print("{}\n", fmt::join(cells, ","));
}

void stats(Context& context) {
  const Arguments& arguments = context.arguments;
  arguments.allow_one_of({"--format", "--json"});
  const std::string format =
      arguments.choice("--format", {"table", "csv", "json"}).value_or(context.json() ? "json" : "table");
  const dbq::StatsRequest request{arguments.choice("--by", {"service", "queue", "hour", "day"}).value_or("service"),
                                  context.optional_target(), parsed_flag(arguments, "--from", parse_time),
                                  parsed_flag(arguments, "--to", parse_time)};
  if (request.from && request.to && *request.from >= *request.to)
    throw Error(Reason::usage, "--from must be before --to");
  dbq::Databases& databases = context.databases();
  // The figures of every home are in the queue manager's database, so this only checks the name.
  if (request.target)
    databases.is_confined() ? void(databases.homes_out_of_reach(request.target))
                            : void(databases.home_of(*request.target));

  const std::vector<Column> columns = stats_columns(request.by);
  if (format == "csv") {
    print_csv_line(columns, [](const std::string& field) { return field; });
    return dbq::list_stats(databases.manager(), request, [&](const Json& row) {
      print_csv_line(columns,
                     [&](const std::string& field) { return row[field].is_null() ? "" : display(row[field]); });
    });
  }
  Listing listing(format == "json", columns);
  bool any = false;
  dbq::list_stats(databases.manager(), request, [&](const Json& row) {
    any = true;
    listing.add(row);
  });
  any || format == "json" ? listing.close()
                          : fmt::print("No service ran{}.\n", request.from || request.to ? " in that time" : "");
}

}  // namespace

Commands stats_commands() {
  return {{"stats",
           "",
           "Report volumes, failures, waiting time and service time",
           {{"--by", "service|queue|hour|day", "what each row sums up; default service"},
            {"--from", "TIME", "leave out what was earlier, such as 2027-03-01 or '2027-03-01 09:00'"},
            {"--to", "TIME", "leave out what was then or later"},
            {"-q", "QUEUE", "only this queue"},
            {"-d", "GROUP", "only this group's queues"},
            {"--format", "table|csv|json", "default table"}},
           for_roles_with("dsp", stats)}};
}

}  // namespace tpmon::cli
