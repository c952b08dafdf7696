// A service that does to its process what its message names, and notes what it saw in the table effect.

#include <libpq-fe.h>
#include <poll.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <tpmon/ee.h>
#include <unistd.h>

#include <array>
#include <cfenv>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <functional>
#include <map>
#include <tpmon/service.hpp>

namespace {

const std::string home = std::filesystem::current_path();

// It must not outlast the loading.
[[maybe_unused]] const mode_t umask_before_loading = umask(0111);

std::string end_of(pid_t child) {
  int status = 0;
  waitpid(child, &status, 0);
  return WIFSIGNALED(status) ? sigabbrev_np(WTERMSIG(status)) : "exit " + std::to_string(WEXITSTATUS(status));
}

pid_t start(const std::function<int()>& work) {
  const pid_t child = fork();
  if (child == 0) _exit(work());
  return child;
}

// Says that it is there, and waits for the test. Returns whether a signal cut a sleep short.
bool wait_at_gate() {
  std::ofstream(home + "/waiting").close();
  bool interrupted = false;
  while (std::filesystem::exists(home + "/waiting")) interrupted |= poll(nullptr, 0, 20) != 0;
  return interrupted;
}

std::string thread_state() {
  const mode_t mask = umask(0);
  umask(mask);
  sigset_t blocked{};
  pthread_sigmask(SIG_SETMASK, nullptr, &blocked);
  return std::string(std::filesystem::current_path() == home ? "home" : "away") + " " + std::to_string(mask) +
         (sigismember(&blocked, SIGTERM) == 1 ? " blocked" : "") +
         (std::fegetround() == FE_TONEAREST ? "" : " rounding");
}

std::string meddle() {
  std::filesystem::current_path("/");
  umask(0777);
  sigset_t term{};
  sigaddset(&term, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &term, nullptr);
  std::fesetround(FE_UPWARD);
  wait_at_gate();
  return thread_state();
}

// Each way to start a helper writes the helper's blocked and ignored signals to a file of that name.
std::string start_helpers() {
  const auto report = [](const std::string& way) {
    return "exec grep -E '^Sig(Blk|Ign)' /proc/self/status >" + way;
  };
  const std::string spawned = report("spawn");
  const std::array<const char*, 4> words{"bash", "-c", spawned.c_str(), nullptr};
  pid_t child = 0;
  posix_spawnp(&child, "bash", nullptr, nullptr, const_cast<char* const*>(words.data()), environ);
  const std::string ends =
      end_of(child) + " " +
      end_of(start([&] { return execlp("bash", "bash", "-c", report("fork").c_str(), nullptr); }));
  return ends + " " + std::to_string(std::system(report("system").c_str())) + " " +
         std::to_string(pclose(popen(report("popen").c_str(), "r")));
}

std::string signal_children() {
  std::string ends;
  for (const int signal : {SIGTERM, SIGINT, SIGHUP, SIGPIPE}) {
    const pid_t child = start([] { return poll(nullptr, 0, 60'000); });
    kill(child, signal);
    ends += end_of(child) + " ";
  }
  return ends;
}

std::string use_database_in_children() {
  static constexpr const char* insert = "INSERT INTO effect (body) VALUES ('child')";
  pg_conn* lent = ee_trn_connection();
  const std::string by_call = end_of(start([] { return -ee_sql_exec(insert, 0, nullptr); }));
  const std::string by_ending = end_of(start([] { return -ee_trn_chained_rollback(EETRN_PRCS, 0); }));
  return by_call + ", " + by_ending + ", " + end_of(start([&] {
           const bool done = PQresultStatus(PQexec(lent, insert)) == PGRES_COMMAND_OK;
           PQfinish(lent);
           return done ? 0 : 3;
         }));
}

int crash() {
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  std::abort();
}

// The child holds whatever it inherited until the test ends.
std::string leave_child_and_wait() {
  if (!std::filesystem::exists(home + "/stay")) {
    std::ofstream(home + "/stay").close();
    start([] {
      for (int i = 0; i < 30'000 && std::filesystem::exists(home + "/stay"); ++i) poll(nullptr, 0, 20);
      return 0;
    });
    wait_at_gate();
  }
  return "done";
}

const std::map<std::string, std::function<std::string()>, std::less<>> deeds{
    {"exit", [] { return end_of(start([]() -> int { std::exit(7); })); }},
    {"crash", [] { return end_of(start(crash)); }},
    {"database", use_database_in_children},
    {"helpers", start_helpers},
    {"signal", signal_children},
    {"linger", leave_child_and_wait},
    {"look", thread_state},
    {"meddle", meddle},
    {"sleep", [] { return wait_at_gate() ? "interrupted" : "slept"; }}};

}  // namespace

TPMON_SERVICE(meddler)(tpmon::Transaction& tx, const tpmon::Message& message) {
  std::string seen;
  if (const auto deed = deeds.find(message.body()); deed != deeds.end()) {
    seen = deed->second();
  } else if (const pid_t child = fork(); child != 0) {
    seen = end_of(child);
  } else if (message.body() == "throw") {
    throw std::runtime_error("in the child");
  } else {
    return;
  }
  tx.exec("INSERT INTO effect (body) VALUES ($1)", seen);
}
