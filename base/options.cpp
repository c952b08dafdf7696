#include "base/options.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/values.hpp"

namespace tpmon {
namespace {

namespace po = boost::program_options;

std::vector<po::option> parse(const std::vector<Option>& options, const std::vector<std::string>& words) {
  po::options_description description;
  std::vector<std::string> flags;
  for (const Option& option : options) {
    const std::string name = option.flag.starts_with("--") ? option.flag.substr(2) : "," + option.flag.substr(1);
    description.add_options()(name.c_str(), new po::untyped_value(option.value.empty()));
    flags.push_back(option.flag);
  }
  try {
    // No abbreviations: a flag added later would change what a user's script means.
    const int style = po::command_line_style::unix_style & ~po::command_line_style::allow_guessing;
    return po::command_line_parser(words).options(description).style(style).run().options;
  } catch (const po::unknown_option& error) {
    const std::string flag = error.get_option_name();
    throw Error(Reason::usage, "unknown option " + flag + (flag.size() > 2 ? suggestion(flag, flags) : ""));
  } catch (po::error_with_option_name& error) {
    // Boost puts two dashes before a flag that has only a short form.
    std::string message = error.what();
    if (const auto at = message.find("'--"); at != std::string::npos && message.find('\'', at + 1) == at + 4) {
      message.erase(at + 1, 1);
    }
    throw Error(Reason::usage, message);
  }
}

template <class Parse>
auto convert(std::string_view flag, const std::optional<std::string>& text, Parse parse_value)
    -> std::optional<decltype(parse_value(*text))> {
  if (!text) return std::nullopt;
  try {
    return parse_value(*text);
  } catch (const Error& error) {
    throw Error(Reason::usage, fmt::format("{}: {}", flag, error.what()));
  }
}

}  // namespace

Arguments::Arguments(const std::vector<Option>& options, const std::vector<std::string>& words) {
  for (const po::option& option : parse(options, words)) {
    const std::string value = option.value.empty() ? "" : option.value.front();
    if (option.string_key.empty()) {
      operands_.push_back(value);
      continue;
    }
    const std::string flag = option.string_key.starts_with('-') ? option.string_key : "--" + option.string_key;
    if (has(flag) && !std::ranges::find(options, flag, &Option::flag)->repeats)
      throw Error(Reason::usage, flag + " is given twice");
    values_.emplace(flag, value);
  }
}

std::optional<std::string> Arguments::text(std::string_view flag) const {
  const auto found = values_.find(flag);
  return found == values_.end() ? std::nullopt : std::optional(found->second);
}

std::vector<std::string> Arguments::texts(std::string_view flag) const {
  std::vector<std::string> all;
  for (auto [each, end] = values_.equal_range(flag); each != end; ++each) all.push_back(each->second);
  return all;
}

std::string Arguments::required(std::string_view flag) const {
  if (auto value = text(flag)) return *value;
  throw Error(Reason::usage, fmt::format("{} is required", flag));
}

std::optional<std::int64_t> Arguments::integer(std::string_view flag, std::int64_t lowest,
                                               std::int64_t highest) const {
  return convert(flag, text(flag), [&](const std::string& value) { return parse_integer(value, lowest, highest); });
}

std::optional<std::chrono::milliseconds> Arguments::duration(std::string_view flag) const {
  return convert(flag, text(flag), parse_duration);
}

std::optional<std::string> Arguments::choice(std::string_view flag, const std::vector<std::string>& known) const {
  auto value = text(flag);
  if (value && std::ranges::find(known, *value) == known.end()) {
    throw Error(Reason::usage, fmt::format("{}: '{}' is not one of {}", flag, *value, fmt::join(known, ", ")));
  }
  return value;
}

void Arguments::allow_one_of(const std::vector<std::string>& flags) const {
  std::vector<std::string> given;
  std::ranges::copy_if(flags, std::back_inserter(given), [&](const std::string& flag) { return has(flag); });
  if (given.size() > 1) {
    throw Error(Reason::usage, fmt::format("{} cannot be used together", fmt::join(given, " and ")));
  }
}

}  // namespace tpmon
