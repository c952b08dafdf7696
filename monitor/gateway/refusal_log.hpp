#pragma once

// Logs what clients cause, and raises their events, at a rate that no flood can fill a disk with.

#include "monitor/gateway/catalog_follower.hpp"

namespace tpmon::gateway {

class RefusalLog {
 public:
  explicit RefusalLog(CatalogFollower& follower) : follower_(follower) {}

  void log(std::string_view id, const std::string& text);
  // `what` is a client or its message.
  void log_lack_of_authority(const std::string& what, const std::string& why);
  // Each step that refused or warned.
  void record(const security::Policy& policy, const security::Applicant& applicant,
              const security::Verdict& verdict);
  void raise(const char* queue, std::string event);
  // Once a second.
  void replenish();

 private:
  static constexpr int burst = 500;
  static constexpr int each_second = 20;

  bool allow();
  void submit(const char* queue, std::string event);

  CatalogFollower& follower_;
  int allowance_ = burst;
  int suppressed_ = 0;
};

}  // namespace tpmon::gateway
