#pragma once

// The flags that put, pub and call share.

#include "base/options.hpp"
#include "dbq/load/loader.hpp"

namespace tpmon::cli {

inline const Option delay_option{"--delay", "D", "join the queue only after this long, such as 5min"};

// A command's own options, and then those that say what each message of its input is.
std::vector<Option> and_message_options(std::vector<Option> own);
// From those, and from --delay.
dbq::Load described_load(const Arguments& arguments, const dbq::Target& target, std::size_t file_operand);

// Whether it goes through a channel.
bool is_remote(const Arguments& arguments);
// An empty value is refused, since it is most likely an unset shell variable.
std::optional<std::string> non_empty(const Arguments& arguments, const char* flag);

}  // namespace tpmon::cli
