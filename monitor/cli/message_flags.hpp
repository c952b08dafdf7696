#pragma once

// The flags that put, pub and call share.

#include "base/options.hpp"
#include "dbq/load/loader.hpp"
#include "monitor/cli/context.hpp"

namespace tpmon::cli {

inline const Option delay_option{"--delay", "D", "join the queue only after this long, such as 5min"};
inline const Option due_option{"--due", "TIME", "join the queue only at this time, such as 2027-03-01T09:00+09:00"};
inline const Option no_key_option{"--no-key", "", "allow records with no key on a queue that is ordered by key"};

// A command's own options, and then those that say what each message of its input is.
std::vector<Option> and_message_options(std::vector<Option> own);
// From those, and from --delay and --due.
dbq::Load described_load(const Arguments& arguments, const dbq::Target& target, std::size_t file_operand);
// Throws if the target is ordered by key, and no flag gives the records one or says that they have none.
void check_keys_given(Context& context, const dbq::Load& request);

// Whether it goes through a channel.
bool is_remote(const Arguments& arguments);
// An empty value is refused, since it is most likely an unset shell variable.
std::optional<std::string> non_empty(const Arguments& arguments, const char* flag);

// The flag's value, if it is given. An error from `parse` gains the flag's name.
template <class Parse>
auto parsed_flag(const Arguments& arguments, const std::string& flag, Parse parse)
    -> std::optional<decltype(parse(flag))> try {
  const auto text = arguments.text(flag);
  return text ? std::optional(parse(*text)) : std::nullopt;
} catch (const Error& error) {
  throw Error(Reason::usage, flag + ": " + error.what());
}

}  // namespace tpmon::cli
