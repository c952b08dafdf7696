#pragma once

// The activity trace of a service on one queue, which counts as one connection.

#include "dbq/catalog.hpp"
#include "definitions/host.hpp"
#include "monitor/admin/activity.hpp"
#include "services/failure.hpp"
#include "services/service.hpp"

namespace tpmon::runtime {

class ServiceTrace final : public services::Witness {
 public:
  ServiceTrace(admin::Tracer& tracer, const dbq::QueueEntry& queue)
      : queue_(queue.name), activity_(tracer, application_of(queue)) {
    activity_.note(admin::Verb::open, queue_);
  }

  [[nodiscard]] bool on() const { return activity_.on(); }

  void got(std::string_view queue, const dbq::Message& message) override {
    activity_.note(admin::Verb::get, queue, {}, admin::TracedMessage::of(message));
  }
  void put(std::string_view target, const dbq::Message& message) override {
    activity_.note(admin::Verb::put, target, {}, admin::TracedMessage::of(message));
  }
  void committed() override { activity_.note(admin::Verb::cmit); }
  void rolled_back(const services::Failure& failure) override {
    const bool refused =
        failure.statement && failure.cause != services::Cause::reject && failure.cause != services::Cause::retry;
    const MqReason reason = refused ? refusal_for(*failure.statement).reason : MqReason{};
    // An error in the service's own SQL has no code of MQ's.
    activity_.note(admin::Verb::back, {},
                   Refusal{reason == MqReason::resource_problem ? MqReason::backed_out : reason, failure.text});
  }

 private:
  static admin::Application application_of(const dbq::QueueEntry& queue) {
    static const std::string account = account_name();
    if (!queue.forward_to.empty())
      return {{"forwarder", "", definitions::ApplicationClass::internal}, "MQAT_QMGR", account};
    const definitions::Service& service = queue.service;
    return {{service.name, service.sql.empty() ? service.entry : service.sql}, "MQAT_SERVICE", account};
  }

  const std::string queue_;
  admin::Activity activity_;
};

}  // namespace tpmon::runtime
