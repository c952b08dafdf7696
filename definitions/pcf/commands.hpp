#pragma once

// The PCF commands that tpmon takes. Each stands for an MQSC command, which is what runs.

#include "base/json.hpp"
#include "definitions/pcf/message.hpp"

namespace tpmon::pcf {

constexpr std::int32_t escape = 38;
constexpr std::int32_t set_channel_rule = 203;
constexpr std::int32_t inquire_channel_rules = 204;

// Throws Unsound.
std::string mqsc_of(const Message& command);

// The parameters of the responses. A record is an object of MQSC's keywords, with its lists joined by commas.
std::vector<Parameter> describe_rule(Json record);
std::vector<Parameter> escape_text(const std::string& text);
Parameter remarks(std::vector<std::string> lines);

}  // namespace tpmon::pcf
