#include "dbq/catalog/sql_constants.hpp"

#include <fmt/core.h>

#include <map>
#include <nlohmann/json.hpp>

#include "base/amqp/mq_reason.hpp"
#include "base/json.hpp"
#include "base/sqlstates.hpp"
#include "dbq/pg/limits.hpp"

namespace tpmon::dbq {
namespace {

// Those of dbq_store.content that every insert copies as they are.
constexpr const char* carried_columns =
    "put_at, expires_at, ready_at, record, job_id, group_id, other_attempts, keeps_result, job, key, dedup, "
    "correlation_id, reply_to, call, properties, labels, envelope, body";

std::map<std::string_view, std::string> literals() {
  std::map<std::string_view, std::string> known{
      {"longest_body", std::to_string(longest_body_bytes)},
      {"longest_id", std::to_string(longest_id_bytes)},
      {"longest_properties", std::to_string(longest_properties_bytes)},
      {"longest_sent_properties", std::to_string(longest_sent_properties_bytes)},
      {"deepest_call", std::to_string(deepest_call)},
      {"first_temporary_id", std::to_string(first_temporary_id)},
      {"sleep_slots", std::to_string(sleep_slots)},
      {"apply_lock", std::to_string(apply_lock)},
      {"puts_to_a_census", "1024"},
      {"carried_columns", carried_columns},
      {"command_queue", fmt::format("'{}'", command_queue)},
      {"temporary_topic_prefix", std::string(temporary_topic_prefix)},
      {"mq_reasons", fmt::format("'{}'", to_text(mq_reasons_by_sqlstate()))}};
  for (const Sqlstate& each : sqlstates) known[each.name] = fmt::format("'{}'", each.code);
  return known;
}

}  // namespace

std::string with_constants(std::string_view sql) {
  static const auto known = literals();
  std::string filled;
  for (std::size_t start = 0; (start = sql.find("${")) != std::string_view::npos;) {
    const std::size_t end = sql.find('}', start);
    filled.append(sql.substr(0, start)).append(known.at(sql.substr(start + 2, end - start - 2)));
    sql.remove_prefix(end + 1);
  }
  return filled.append(sql);
}

}  // namespace tpmon::dbq
