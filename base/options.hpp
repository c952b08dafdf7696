#pragma once

// Flags, as they stand on a command line and on a line of TP1/EE definitions.

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tpmon {

struct Option {
  std::string flag;   // "-q" or "--wait"
  std::string value;  // What the value is called in the help; empty when the flag takes none.
  std::string help;
  bool repeats = false;
};

// Every member throws Error(Reason::usage), naming the flag.
class Arguments {
 public:
  Arguments(const std::vector<Option>& options, const std::vector<std::string>& words);

  [[nodiscard]] bool has(std::string_view flag) const { return values_.contains(flag); }
  [[nodiscard]] std::optional<std::string> text(std::string_view flag) const;
  [[nodiscard]] std::vector<std::string> texts(std::string_view flag) const;
  [[nodiscard]] std::string required(std::string_view flag) const;
  [[nodiscard]] std::optional<std::int64_t> integer(std::string_view flag, std::int64_t lowest,
                                                    std::int64_t highest = INT64_MAX) const;
  [[nodiscard]] std::optional<std::chrono::milliseconds> duration(std::string_view flag) const;
  [[nodiscard]] std::optional<std::string> choice(std::string_view flag,
                                                  const std::vector<std::string>& known) const;
  [[nodiscard]] const std::vector<std::string>& operands() const { return operands_; }

  void allow_one_of(const std::vector<std::string>& flags) const;

 private:
  std::multimap<std::string, std::string, std::less<>> values_;
  std::vector<std::string> operands_;
};

}  // namespace tpmon
