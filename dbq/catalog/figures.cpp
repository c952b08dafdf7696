#include "dbq/catalog/figures.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

namespace tpmon::dbq {

std::string new_run_id(Connection& connection) {
  return connection.query("SELECT gen_random_uuid()").text();
}

void store_figures(Connection& connection, const std::string& run, const Json& totals) {
  commit_one(connection, "SELECT dbq_store.store_figures($1, $2)", {run, to_text(totals)});
}

void list_stats(Connection& connection, const StatsRequest& request, const EachRow& each) {
  const auto time = [](const std::optional<Timestamp>& given, const char* otherwise) {
    return given ? format_time(*given) : otherwise;
  };
  const char* subject = request.by == "hour"    ? "date_trunc('hour', at) AS hour"
                        : request.by == "day"   ? "at::date AS day"
                        : request.by == "queue" ? R"(queue COLLATE "C" AS queue)"
                                                : R"(service COLLATE "C" AS service)";
  report_each(
      connection,
      fmt::format(
          "SELECT {}, sum(processed) AS processed, sum(rejected) AS rejected, sum(failed) AS failed,"
          " sum(rollbacks) AS rollbacks, sum(holds) AS holds, sum(stops) AS stops, sum(transactions) AS "
          "transactions,"
          " round(sum(wait_us) / nullif(sum(processed), 0) / 1000, 3) AS mean_wait_ms,"
          " round(max(longest_wait_us) FILTER (WHERE processed > 0) / 1000.0, 3) AS longest_wait_ms,"
          " round(sum(service_us) / nullif(sum(transactions), 0) / 1000, 3) AS mean_service_ms,"
          " round(max(longest_service_us) FILTER (WHERE transactions > 0) / 1000.0, 3) AS longest_service_ms"
          " FROM dbq.figures_as({}, $1, $2, $3, $4) GROUP BY 1 ORDER BY 1",
          subject, as_caller),
      target_params(request.target, {time(request.from, "-infinity"), time(request.to, "infinity")}), each);
}

}  // namespace tpmon::dbq
