#include "dbq/mq/local_caller.hpp"

#include "dbq/queue/getter.hpp"

namespace tpmon::dbq {
namespace {

std::string make_reply_queue(Connection& connection) {
  return commit_one(
             connection,
             "SELECT dbq_store.make_dynamic_queue('CALL.', NULL, NULL, NULL, NULL, dbq_store.become_holder())")
      .text();
}

}  // namespace

LocalCaller::LocalCaller(Connection& connection, Target target, const std::optional<std::string>& reply_to)
    : connection_(connection),
      target_(std::move(target)),
      is_temporary_(!reply_to),
      reply_to_(reply_to ? *reply_to : make_reply_queue(connection)) {
  // Before any request is put, whose reply could then not be read.
  if (reply_to)
    connection.query("SELECT dbq_store.check_gettable(dbq_store.resolve_local_or_fail($1))", {reply_to_});
}

LocalCaller::~LocalCaller() {
  try {
    if (is_temporary_)
      connection_.query("SELECT dbq_store.drop_temporary_queue(id) FROM dbq_store.find_queue($1)", {reply_to_});
  } catch (const Error&) {
    // The next holder tidies it away.
  }
}

std::string LocalCaller::send(Message request, const Timing& timing) {
  std::string correlation_id = request.correlation_id != nullptr
                                   ? request.correlation_id
                                   : connection_.query("SELECT gen_random_uuid()").text();
  request.correlation_id = correlation_id.c_str();
  request.reply_to = reply_to_.c_str();
  PutBatch batch(timing);
  batch.add(request);
  batch.make_call();
  Params params{null_if_empty(target_.is_group ? "" : target_.name),
                null_if_empty(target_.is_group ? target_.name : ""), timing.delay};
  const std::string sql = "SELECT dbq_store.put_chunk($1, $2, $3, " + batch.arguments(params) + ")";
  commit_one(connection_, sql, params);
  return correlation_id;
}

void LocalCaller::await_reply(const std::string& correlation_id, std::chrono::milliseconds wait,
                              const Shown& shown) {
  get(connection_, {reply_to_, 1, correlation_id, wait}, shown, [] {});
}

std::string LocalCaller::whereabouts(const std::string& correlation_id) {
  return connection_
      .query("SELECT dbq_store.find_call($1, $2, NULL, $3)", {target_.name, target_.is_group, correlation_id})
      .text();
}

}  // namespace tpmon::dbq
