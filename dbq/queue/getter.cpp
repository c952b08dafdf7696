#include "dbq/queue/getter.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace tpmon::dbq {
namespace {

using Verdict = LineRule::Verdict;

const std::string select_shown =
    "SELECT json_build_object('id', id, 'queue', queue, 'seq', seq, 'key', key, 'dedup', dedup,"
    " 'correlation_id', correlation_id, 'reply_to', reply_to, 'sender', sender, 'put_at', put_at,"
    " 'attempt', attempt, 'job', job, 'record', record, 'topic', topic, 'header', header,"
    " 'properties', properties), body";

const std::string take = select_shown + " FROM (SELECT (message).*, header FROM dbq_store.take($1, $2, $3, $4)) m";

// Each row also says how many were taken, and how many of those come before any body with a line end.
const std::string take_and_survey =
    select_shown +
    ", count(*) OVER (),"
    " coalesce(min(place - 1) FILTER (WHERE position(decode('0a', 'hex') IN body) > 0) OVER (), count(*) OVER ())"
    " FROM (SELECT (message).*, header, ordinality AS place FROM dbq_store.take($1, $2, $3, $4) WITH ORDINALITY) m";

// Shows all that it takes, and returns nothing; or shows none, and returns how many of them could be shown.
std::optional<std::int64_t> take_lines(Connection& connection, const Params& params, const LineRule& lines,
                                       bool others_wait, const Shown& shown) {
  bool judged = false;
  std::optional<std::int64_t> fewer;
  connection.stream(take_and_survey, params, [&](const Result& row) {
    if (!std::exchange(judged, true)) {
      const std::int64_t count = row.integer(0, 2);
      const std::int64_t plain = row.integer(0, 3);
      const Verdict first = lines.judge(plain == 0);
      const bool alone = first == Verdict::print_if_alone && count == 1 && !others_wait;
      const std::int64_t printable = first == Verdict::print ? plain : alone ? 1 : 0;
      if (printable < count) fewer = printable;
    }
    if (!fewer) shown(Json::parse(row.bytes(0, 0)), row.bytes(0, 1));
  });
  return fewer;
}

}  // namespace

// A take that holds too much is rolled back unseen. The smaller one is judged afresh, since another getter or a
// late commit may have changed the head of the queue.
void get_once(Connection& connection, const GetRequest& request, const Shown& shown,
              const std::function<void()>& flush, std::int64_t& taken) {
  constexpr std::int64_t per_transaction = 500;
  const Shown counted = [&](const Json& fields, std::string_view body) {
    shown(fields, body);
    ++taken;
  };
  std::optional<std::int64_t> fewer;
  while (fewer != 0) {
    const std::int64_t most = fewer.value_or(std::min(per_transaction, request.most.value_or(INT64_MAX)));
    const std::chrono::milliseconds wait = fewer ? std::chrono::milliseconds(0) : request.wait;
    const Params params{request.queue, most, request.correlation_id, wait};
    Transaction transaction(connection);
    if (request.lines == nullptr) {
      show_each(connection, take, params, counted);
    } else if (fewer = take_lines(connection, params, *request.lines, fewer.has_value(), counted); fewer) {
      continue;
    }
    flush();
    transaction.commit();
    return request.on_commit();
  }
  request.lines->stop();
}

void get(Connection& connection, const GetRequest& request, const Shown& shown,
         const std::function<void()>& flush) {
  using std::chrono::milliseconds;
  // Short waits, so that the server is not left holding a snapshot for a command that was killed.
  constexpr milliseconds longest_wait{1000};
  const auto deadline = std::chrono::steady_clock::now() + request.wait;
  const std::int64_t most = request.most.value_or(INT64_MAX);
  for (std::int64_t taken = 0; taken < most;) {
    const auto left = std::chrono::ceil<milliseconds>(deadline - std::chrono::steady_clock::now());
    const milliseconds wait =
        taken > 0 && !request.most ? milliseconds(0) : std::clamp(left, milliseconds(0), longest_wait);
    const std::int64_t before = taken;
    get_once(connection,
             {request.queue, most - taken, request.correlation_id, wait, request.on_commit, request.lines}, shown,
             flush, taken);
    if (taken == before && wait.count() == 0) return;
  }
}

void browse(Connection& connection, const std::string& queue, std::optional<std::int64_t> most, const Shown& shown,
            const LineRule* lines) {
  // The first message, until it is known to be the only one.
  std::optional<std::pair<Json, std::string>> held;
  const Shown judged = [&](const Json& fields, std::string_view body) {
    if (lines == nullptr) return shown(fields, body);
    const Verdict verdict = lines->judge(has_line_end(body));
    if (verdict == Verdict::stop || held) lines->stop();
    verdict == Verdict::print ? shown(fields, body) : void(held.emplace(fields, body));
  };
  show_each(connection,
            select_shown + " FROM (SELECT ((found).message).*, (found).header FROM (SELECT dbq.browse_as(" +
                as_caller + ", $1, $2)) each(found)) m",
            {queue, most}, judged);
  if (held) shown(held->first, held->second);
}

void show_message(Connection& connection, const std::string& queue, Seq seq, const Shown& shown) {
  show_each(connection,
            select_shown +
                " FROM (SELECT shown.*, m.header FROM dbq_store.find_queue($1) q,"
                " dbq_store.numbered(q.id, ARRAY[$2::bigint]) m, dbq_store.as_message(m, q.name) shown) m",
            {queue, seq}, shown);
}

}  // namespace tpmon::dbq
