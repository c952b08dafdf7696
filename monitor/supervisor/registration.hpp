#pragma once

// The supervisor's session with one database: it is what makes the monitor count as running there.

#include <optional>

#include "dbq/membership/monitors.hpp"
#include "definitions/model.hpp"
#include "monitor/worker/duty.hpp"
#include "monitor/worker/shared_state.hpp"

namespace tpmon::supervisor {

class Registration {
 public:
  // `id` is where it keeps the monitor's id, for the worker to see.
  Registration(worker::Home home, const definitions::Definitions& definitions, std::atomic<dbq::MonitorId>& id);

  void check_functions();
  // Registers the monitor and applies the start modes, in one transaction.
  dbq::Registered start();
  void record_modules();

  [[nodiscard]] dbq::MonitorId id() const { return id_; }

  // Runs statements, first reconnecting if need be. Returns false, having logged the cause, if that failed.
  template <class Statements>
  bool attempt(Statements statements) {
    if (Clock::now() < retry_at_) return false;
    try {
      statements(connection());
      outage_.over();
      return true;
    } catch (const Error& error) {
      connection_.reset();
      retry_at_ = Clock::now() + outage_.note(error);
      return false;
    }
  }

 private:
  dbq::Connection& connection();
  [[nodiscard]] dbq::MonitorDetails details() const;
  void apply_start_modes(dbq::StartKind kind);

  const worker::Home home_;
  const definitions::Definitions& definitions_;
  std::optional<dbq::Connection> connection_;
  std::atomic<dbq::MonitorId>& id_;
  worker::Outage outage_;
  Clock::time_point retry_at_;
};

}  // namespace tpmon::supervisor
