#pragma once

// The monitor's log, on standard error. Any thread may write to it.

#include <fmt/core.h>

#include <string>
#include <string_view>

#include "base/log_format.hpp"

namespace tpmon {

// An id ends in its level: -I, -W or -E. Those that start KFSB are TP1/EE's. docs/monitoring.md lists them all.
namespace event {
constexpr std::string_view started = "TPM00001-I";
constexpr std::string_view ending = "TPM00002-I";
constexpr std::string_view ended = "TPM00003-I";
constexpr std::string_view applied = "TPM00004-I";
constexpr std::string_view start_mode = "TPM00005-W";
constexpr std::string_view end_waits = "TPM00006-W";
constexpr std::string_view failed = "TPM00007-E";
constexpr std::string_view database_lost = "TPM00010-W";
constexpr std::string_view database_back = "TPM00011-I";
constexpr std::string_view no_code = "TPM00012-E";
constexpr std::string_view run_queue_full = "TPM00013-W";
constexpr std::string_view connection_dead = "TPM00014-W";
constexpr std::string_view share = "TPM00015-I";
constexpr std::string_view evicted = "TPM00016-W";
constexpr std::string_view rolled_back = "TPM00020-W";
constexpr std::string_view waiting = "TPM00021-W";
constexpr std::string_view dead_letter = "TPM00022-W";
constexpr std::string_view queue_stopped = "TPM00023-E";
constexpr std::string_view queue_inhibited = "TPM00024-E";
constexpr std::string_view failed_after_commit = "TPM00025-E";
constexpr std::string_view notice = "TPM00026-I";
constexpr std::string_view key_held = "TPM00027-E";
constexpr std::string_view process_output = "TPM00028-I";
constexpr std::string_view process_ended = "TPM00029-E";
constexpr std::string_view worker_died = "TPM00030-E";
constexpr std::string_view side_died = "TPM00031-E";
constexpr std::string_view listening = "TPM00040-I";
constexpr std::string_view cannot_listen = "TPM00041-E";
constexpr std::string_view refused = "TPM00042-W";
constexpr std::string_view would_refuse = "TPM00043-W";
constexpr std::string_view dropped = "TPM00044-W";
constexpr std::string_view keys_unusable = "TPM00045-E";
constexpr std::string_view unlogged = "TPM00046-W";
constexpr std::string_view channel_running = "TPM00050-I";
constexpr std::string_view channel_retrying = "TPM00051-W";
constexpr std::string_view channel_stopped = "TPM00052-E";
constexpr std::string_view trace_trouble = "TPM00060-W";
constexpr std::string_view login = "TPM00070-I";
constexpr std::string_view login_refused = "TPM00071-W";
constexpr std::string_view no_reader = "KFSB45612-W";
constexpr std::string_view thread_killed = "KFSB55350-E";
}  // namespace event

// With a progress line on the terminal, each entry first wipes it.
void open_log(LogFormat format, bool over_progress_line);
bool log_is_json();

void write_log(std::string_view id, const std::string& text);

template <class... Args>
void log(std::string_view id, fmt::format_string<Args...> format, Args&&... args) {
  write_log(id, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace tpmon
