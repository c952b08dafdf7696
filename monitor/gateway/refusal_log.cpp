#include "monitor/gateway/refusal_log.hpp"

#include "base/log.hpp"
#include "dbq/mq/events.hpp"
#include "monitor/admin/events.hpp"

namespace tpmon::gateway {

bool RefusalLog::allow() {
  if (allowance_ == 0) {
    ++suppressed_;
    return false;
  }
  --allowance_;
  return true;
}

void RefusalLog::log(std::string_view id, const std::string& text) {
  if (allow()) write_log(id, text);
}

void RefusalLog::log_lack_of_authority(const std::string& what, const std::string& why) {
  log(event::refused, fmt::format("refused {} with {}: step authority refuses: AMQ8077: {}", what,
                                  static_cast<int>(MqReason::not_authorized), why));
}

void RefusalLog::record(const security::Policy& policy, const security::Applicant& applicant,
                        const security::Verdict& verdict) {
  using Outcome = security::Finding::Outcome;
  for (const security::Finding& finding : verdict.findings) {
    if (finding.outcome == Outcome::passed || !allow()) continue;
    const std::string compared =
        applicant.channel.empty() ? fmt::format("ADDRESS('{}')", applicant.address.text) : applicant.describe();
    if (finding.outcome == Outcome::warned) {
      tpmon::log(event::would_refuse, "would have refused {}: {}", compared, finding.describe());
    } else {
      tpmon::log(event::refused, "refused {} with {}: {}", compared, static_cast<int>(finding.reason),
                 finding.describe());
    }
    if (auto event = admin::blocked_event(policy, applicant, verdict, finding))
      submit(admin::channel_event_queue, std::move(*event));
  }
}

void RefusalLog::raise(const char* queue, std::string event) {
  if (allow()) submit(queue, std::move(event));
}

void RefusalLog::submit(const char* queue, std::string event) {
  follower_.submit([queue, body = std::move(event)](dbq::Connection& connection) {
    try {
      dbq::raise_events(connection, queue, {&body, 1});
    } catch (const Error& error) {
      // An event never holds up the work.
      if (error.reason() == Reason::unreachable) throw;
    }
  });
}

void RefusalLog::replenish() {
  allowance_ = std::min(burst, allowance_ + each_second);
  if (const int count = std::exchange(suppressed_, 0))
    tpmon::log(event::unlogged, "{} more refusals or events came too fast to be logged", count);
}

}  // namespace tpmon::gateway
