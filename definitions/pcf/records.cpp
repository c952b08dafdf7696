#include "definitions/pcf/records.hpp"

#include <nlohmann/json.hpp>

#include "definitions/pcf/fields.hpp"

namespace tpmon::pcf {
namespace {

constexpr std::int32_t channel_event = 46;
constexpr std::int32_t activity_trace = 209;
constexpr std::int32_t channel_blocked_warning = 2578;
constexpr std::int32_t first_user_type = 65536;  // MQAT_USER_FIRST

const FieldTable& event_fields() {
  using enum Field::Form;
  static const FieldTable table{{"ReasonQualifier",
                                 1020,
                                 choice,
                                 {{"MQRQ_CHANNEL_BLOCKED_ADDRESS", 21},
                                  {"MQRQ_CHANNEL_BLOCKED_USERID", 22},
                                  {"MQRQ_CHANNEL_BLOCKED_NOACCESS", 23}}},
                                {"QMgrName", 2015},
                                {"ConnectionName", 3506},
                                {"ChannelName", 3501},
                                {"UserIdentifier", 3025},
                                {"ClientUserIdentifier", 3567},
                                {"RemoteQMgrName", 2017},
                                {"SSLPeerName", 3545},
                                {"Time", own_ids + 1},
                                {"Record", own_ids + 2}};
  return table;
}

const FieldTable& activity_fields() {
  using enum Field::Form;
  static const FieldTable of_an_operation{{"OperationId",
                                           1356,
                                           choice,
                                           {{"MQXF_CONN", 3},
                                            {"MQXF_DISC", 5},
                                            {"MQXF_OPEN", 6},
                                            {"MQXF_CLOSE", 7},
                                            {"MQXF_PUT", 9},
                                            {"MQXF_GET", 10},
                                            {"MQXF_INQ", 12},
                                            {"MQXF_SET", 13},
                                            {"MQXF_CMIT", 15},
                                            {"MQXF_BACK", 16},
                                            {"MQXF_SUB", 22}}},
                                          {"ThreadId", 1025, integer},
                                          {"HighResTime", 838, long_integer},
                                          {"CompCode", 1242, integer},
                                          {"Reason", 1254, integer},
                                          {"Hobj", 1360, integer},
                                          {"ObjectName", 3046},
                                          {"MsgId", 7013, wide_id},
                                          {"MsgLength", 1248, integer},
                                          {"BackoutCount", 1241, integer},
                                          {"CorrelId", 7011, raw_text},
                                          {"ReplyToQ", 3139},
                                          {"Sender", 3025},
                                          {"MessageData", 7020, hex},
                                          {"Error", own_ids + 3},
                                          {"Seq", own_ids + 4, long_integer},
                                          {"Key", own_ids + 5},
                                          {"Dedup", own_ids + 6}};
  static const FieldTable table{
      {"ConnectionId", 7006, hex},
      {"QueueManager", 2015},
      {"HostName", 3191},
      {"ApplName", 3024},
      {"ApplType",
       1,
       choice,
       {{"MQAT_UNIX", 6}, {"MQAT_QMGR", 7}, {"MQAT_AMQP", 37}, {"MQAT_SERVICE", first_user_type}}},
      {"ApplFunction", 3200},
      {"ProcessId", 1024, integer},
      {"UserIdentifier", 3025},
      {"ChannelName", 3501},
      {"ConnectionName", 3506},
      {"SeqNumber", 1079, integer},
      {"IntervalStart", 2711, time},
      {"IntervalEnd", 2707, time},
      {"TraceDetail", 1359, integer},
      {"TraceDataLength", 1375, integer},
      {"Operations", 8013, groups, {}, of_an_operation},
      {"ApplClass", own_ids + 7}};
  return table;
}

}  // namespace

std::string encode_event(const Json& event) {
  return write_message({.type = Type::event,
                        .command = channel_event,
                        .completion = 1,
                        .reason = event.at("ReasonCode"),
                        .parameters = to_parameters(event, event_fields())});
}

std::string encode_activity(const Json& record) {
  return write_message(
      {.type = Type::activity, .command = activity_trace, .parameters = to_parameters(record, activity_fields())});
}

Json decode_record(std::string_view bytes) {
  const Message message = read_message(bytes);
  if (message.type == Type::activity && message.command == activity_trace) {
    Json record{{"Command", "MQCMD_ACTIVITY_TRACE"}};
    record.update(from_parameters(message.parameters, activity_fields()));
    return record;
  }
  if (message.type != Type::event || message.command != channel_event)
    throw Unsound(reason::unknown_command, "it is neither a channel event nor a trace record");
  Json event{{"Reason",
              message.reason == channel_blocked_warning ? "MQRC_CHANNEL_BLOCKED_WARNING" : "MQRC_CHANNEL_BLOCKED"},
             {"ReasonCode", message.reason}};
  event.update(from_parameters(message.parameters, event_fields()));
  for (const auto& [name, number] : event_fields()[0].choices) {
    if (event.value("ReasonQualifier", "") == name) event["ReasonQualifierCode"] = number;
  }
  return event;
}

}  // namespace tpmon::pcf
