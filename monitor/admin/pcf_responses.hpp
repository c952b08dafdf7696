#pragma once

// Runs a PCF command, and answers it in PCF.

#include "monitor/admin/session.hpp"

namespace tpmon::admin {

// The messages of the answer, in the command's byte order.
std::vector<std::string> answer_pcf(Session& session, std::string_view bytes);

}  // namespace tpmon::admin
