#pragma once

// The activity trace of a service on one queue, which counts as one connection.

#include "base/host.hpp"
#include "dbq/catalog/queue_entries.hpp"
#include "monitor/trace/activity.hpp"
#include "services/runtime/failure.hpp"
#include "services/runtime/service.hpp"

namespace tpmon::worker {

class ServiceTrace final : public services::Witness {
 public:
  ServiceTrace(trace::Tracer& tracer, const dbq::QueueEntry& queue)
      : queue_(queue.name), activity_(tracer, application_of(queue)) {
    activity_.note(trace::Verb::open, queue_);
  }

  [[nodiscard]] bool on() const { return activity_.on(); }

  void got(std::string_view queue, const dbq::Message& message) override {
    activity_.note(trace::Verb::get, queue, {}, trace::TracedMessage::of(message));
  }
  void put(std::string_view target, const dbq::Message& message) override {
    activity_.note(trace::Verb::put, target, {}, trace::TracedMessage::of(message));
  }
  void committed() override { activity_.note(trace::Verb::cmit); }
  void rolled_back(const services::Failure& failure) override {
    const bool refused = failure.statement && !services::is_decision(failure.cause);
    const MqReason reason = refused ? refusal_for(*failure.statement).reason : MqReason{};
    // An error in the service's own SQL has no code of MQ's.
    activity_.note(trace::Verb::back, {},
                   Refusal{reason == MqReason::resource_problem ? MqReason::backed_out : reason, failure.text});
  }

 private:
  static trace::Application application_of(const dbq::QueueEntry& queue) {
    static const std::string account = account_name();
    if (!queue.forward_to.empty())
      return {{"forwarder", "", definitions::ApplicationClass::internal}, "MQAT_QMGR", account};
    const definitions::Service& service = queue.service;
    return {{service.name, service.code()}, "MQAT_SERVICE", account};
  }

  const std::string queue_;
  trace::Activity activity_;
};

}  // namespace tpmon::worker
