#pragma once

// A command's calls, made in the database of their queue.

#include "dbq/mq/channel_calls.hpp"
#include "dbq/pg/report.hpp"

namespace tpmon::dbq {

class LocalCaller {
 public:
  // Unless it is given a queue for the replies, it makes a temporary one.
  LocalCaller(Connection& connection, Target target, const std::optional<std::string>& reply_to);
  LocalCaller(const LocalCaller&) = delete;
  LocalCaller& operator=(const LocalCaller&) = delete;
  ~LocalCaller();

  // Commits the request. Returns its correlation id, which it draws if the request has none.
  std::string send(Message request, const Timing& timing);
  // Takes the reply and shows it, if one comes in time.
  void await_reply(const std::string& correlation_id, std::chrono::milliseconds wait, const Shown& shown);
  // In words.
  std::string whereabouts(const std::string& correlation_id);

 private:
  Connection& connection_;
  const Target target_;
  const bool is_temporary_;
  const std::string reply_to_;
};

}  // namespace tpmon::dbq
