#include "monitor/admin/events.hpp"

#include <fmt/chrono.h>

#include <nlohmann/json.hpp>

#include "definitions/pcf/records.hpp"

namespace tpmon::admin {
namespace {

Json origin(const security::Policy& policy, const security::Applicant& applicant) {
  return {{"Time", fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr)))},
          {"QMgrName", policy.manager_name},
          {"ConnectionName", applicant.address.text}};
}

}  // namespace

std::optional<std::string> blocked_event(const security::Policy& policy, const security::Applicant& applicant,
                                         const security::Verdict& verdict, const security::Finding& finding) {
  using Step = security::Finding::Step;
  const bool blocked_by_record =
      finding.rule != nullptr && (finding.rule->is_list() || (*finding.rule)["USERSRC"] == "NOACCESS");
  if (policy.manager["CHLEV"] == "DISABLED" || !blocked_by_record) return std::nullopt;
  const bool warning = finding.outcome == security::Finding::Outcome::warned;
  const auto [qualifier, code] = finding.step == Step::blocked_address ? std::pair("ADDRESS", 21)
                                 : finding.step == Step::blocked_user  ? std::pair("USERID", 22)
                                                                       : std::pair("NOACCESS", 23);
  const MqReason reason = warning ? MqReason::channel_blocked_warning : MqReason::channel_blocked;
  Json event{{"Reason", name_of(reason)},
             {"ReasonCode", static_cast<int>(reason)},
             {"ReasonQualifier", std::string("MQRQ_CHANNEL_BLOCKED_") + qualifier},
             {"ReasonQualifierCode", code}};
  event.update(origin(policy, applicant));
  const auto add = [&](const char* name, const std::string& value) {
    if (!value.empty()) event[name] = value;
  };
  add("ChannelName", applicant.channel);
  add("UserIdentifier", verdict.user);
  add("ClientUserIdentifier", applicant.client_user());
  add("RemoteQMgrName", applicant.queue_manager);
  add("SSLPeerName", applicant.subject ? applicant.subject->text() : "");
  add("Record", finding.rule->describe());
  return policy.manager["EVENTFMT"] == "PCF" ? pcf::encode_event(Json::parse(to_text(event))) : to_text(event);
}

std::string multicast_event(const security::Policy& policy, const security::Applicant& applicant,
                            const char* reason, const Json& fields) {
  Json event{{"Reason", reason}};
  event.update(origin(policy, applicant));
  event["ChannelName"] = applicant.channel;
  event.update(fields);
  return to_text(event);
}

}  // namespace tpmon::admin
