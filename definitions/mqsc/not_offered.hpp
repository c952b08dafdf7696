#pragma once

// What is sound in MQ's own MQSC, and tpmon lacks. Each of these throws Error(Reason::refused) if that is what it
// is given, so that nobody looks for a mistake in it.

#include <string>

namespace tpmon::mqsc {

void refuse_if_mq_command(const std::string& verb, const std::string& noun);
void refuse_if_mq_keyword(const std::string& verb, const std::string& noun, const std::string& keyword);
void refuse_if_mq_value(const std::string& keyword, const std::string& value);

}  // namespace tpmon::mqsc
