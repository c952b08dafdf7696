#include "dbq/getter.hpp"

#include <algorithm>

namespace tpmon::dbq {
namespace {

const std::string select_shown =
    "SELECT json_build_object('id', id, 'queue', queue, 'seq', seq, 'key', key, 'dedup', dedup,"
    " 'correlation_id', correlation_id, 'reply_to', reply_to, 'sender', sender, 'put_at', put_at,"
    " 'attempt', attempt, 'job', job, 'record', record, 'topic', topic, 'header', header), body FROM ";

}  // namespace

void get_once(Connection& connection, const GetRequest& request, const Shown& shown,
              const std::function<void()>& flush, std::int64_t& taken) {
  constexpr std::int64_t per_transaction = 500;
  Transaction transaction(connection);
  show_each(connection, select_shown + "(SELECT (message).*, header FROM dbq_store.take($1, $2, $3, $4)) m",
            {request.queue, std::min(per_transaction, request.most.value_or(INT64_MAX)), request.correlation_id,
             request.wait},
            [&](const Json& fields, std::string_view body) {
              shown(fields, body);
              ++taken;
            });
  flush();
  transaction.commit();
  request.on_commit();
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
    get_once(connection, {request.queue, most - taken, request.correlation_id, wait, request.on_commit}, shown,
             flush, taken);
    if (taken == before && wait.count() == 0) return;
  }
}

void browse(Connection& connection, const std::string& queue, std::optional<std::int64_t> most,
            const Shown& shown) {
  Transaction transaction(connection);
  connection.script("SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL jit = off");
  show_each(connection,
            select_shown +
                "(SELECT shown.*, m.header FROM dbq_store.reach_local($1) q, dbq_store.occupied(q.id) numbers,"
                " dbq_store.waiting(q.id, numbers) m, dbq_store.show(m, q.name) shown"
                " WHERE (m.expires_at > now()) IS NOT FALSE LIMIT $2) m",
            {queue, most}, shown);
  transaction.commit();
}

}  // namespace tpmon::dbq
