#include "monitor/supervisor/background.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <nlohmann/json.hpp>

#include "base/descriptor.hpp"
#include "base/json.hpp"
#include "base/log.hpp"

namespace tpmon::supervisor {
namespace {

// The child tells its parent, in one line of JSON, that it is ready or why it failed.
[[noreturn]] void run_child(const definitions::Definitions& definitions, const dbq::Addresses& addresses,
                            RunOptions options, int log_file, int parent) {
  constexpr int report = STDERR_FILENO + 1;
  const auto tell = [](const Json& news) {
    dprintf(report, "%s", to_text(news).c_str());
    close(report);
  };
  setsid();
  dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
  dup2(log_file, STDOUT_FILENO);
  dup2(log_file, STDERR_FILENO);
  dup2(parent, report);
  closefrom(report + 1);

  bool ready = false;
  options.on_ready = [&](dbq::MonitorId id) {
    ready = true;
    tell({{"instance", id}});
  };
  try {
    run_monitor(definitions, addresses, options);
    _exit(0);
  } catch (const Error& error) {
    log(event::failed, "{}{}{}", error.what(), error.hint().empty() ? "" : ". ", error.hint());
    if (!ready)
      tell({{"reason", error.reason()},
            {"message", error.what()},
            {"hint", error.hint()},
            {"sqlstate", error.sqlstate()}});
    _exit(1);
  }
}

}  // namespace

Started start_in_background(const definitions::Definitions& definitions, const dbq::Addresses& addresses,
                            RunOptions options, const std::string& log_path) {
  const Descriptor log_file(open(log_path.c_str(), O_WRONLY | O_CREAT | O_APPEND, 0640), "write " + log_path);
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) fail_system("cannot make a pipe");
  const pid_t child = fork();
  if (child < 0) fail_system("cannot start the monitor");
  if (child == 0) run_child(definitions, addresses, std::move(options), log_file.get(), ends[1]);
  close(ends[1]);

  const std::unique_ptr<FILE, int (*)(FILE*)> from_child(fdopen(ends[0], "r"), std::fclose);
  Json news = Json::parse(from_child.get(), nullptr, false);
  if (news.is_discarded()) throw Error(Reason::failed, "the monitor died as it started", "See " + log_path + ".");
  if (news.contains("reason"))
    throw Error(news["reason"].get<Reason>(), news["message"], news["hint"], news["sqlstate"]);
  return {news["instance"].get<dbq::MonitorId>(), child};
}

}  // namespace tpmon::supervisor
