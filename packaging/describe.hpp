#pragma once

// The table of commands, in the forms that man and bash read.

#include <string>

#include "monitor/cli/command.hpp"

namespace tpmon::packaging {

// tpmon-dead-list for `tpmon dead list`. A command that is also a program keeps its own name.
std::string page_name(const cli::Command& command);
std::string manual_page(const cli::Command& command);
std::string overview_page(const cli::Commands& commands);

std::string bash_completion(const cli::Commands& commands);

}  // namespace tpmon::packaging
