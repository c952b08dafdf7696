#include "base/log.hpp"

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

#include "base/json.hpp"
#include "base/text.hpp"

namespace tpmon {
namespace {

bool is_json = false;

}  // namespace

void open_log(LogFormat format, bool over_progress_line) {
  is_json = format == LogFormat::json;
  spdlog::set_default_logger(spdlog::stderr_logger_mt("tpmon"));
  const std::string time = "%Y-%m-%dT%H:%M:%S.%e%z";
  spdlog::set_pattern((over_progress_line ? "\r\033[K" : "") +
                      (is_json ? R"({"time":")" + time + R"(","level":"%l","pid":%P,%v})" : time + " %v"));
}

bool log_is_json() {
  return is_json;
}

void write_log(std::string_view id, const std::string& text) {
  constexpr std::size_t longest_bytes = 2000;
  const std::string_view shown = std::string_view(text).substr(0, longest_bytes);
  const auto level = id.ends_with('E')   ? spdlog::level::err
                     : id.ends_with('W') ? spdlog::level::warn
                                         : spdlog::level::info;
  if (is_json) return spdlog::log(level, R"("id":"{}","message":{})", id, to_text(shown));
  spdlog::log(level, "{} {}", id, printable(shown));
}

}  // namespace tpmon
