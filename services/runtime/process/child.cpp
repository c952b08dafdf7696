#include "services/runtime/process/child.hpp"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

namespace tpmon::services {
namespace {

constexpr int lifeline_number = 3;

struct Ends {
  Descriptor first;  // Of a pipe, the one that reads.
  Descriptor second;
};

Ends make_ends(bool of_socket) {
  std::array<int, 2> ends{-1, -1};
  const int made =
      of_socket ? socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) : pipe2(ends.data(), O_CLOEXEC);
  if (made < 0) fail_system("cannot make a connection to the process");
  return {{ends[0], ""}, {ends[1], ""}};
}

std::vector<std::string> environment_with(const std::map<std::string, std::string>& changes) {
  std::vector<std::string> variables;
  for (char** each = environ; *each != nullptr; ++each) {
    const std::string variable = *each;
    if (!changes.contains(variable.substr(0, variable.find('=')))) variables.push_back(variable);
  }
  for (const auto& [name, value] : changes) {
    if (!value.empty()) variables.push_back(std::string(name).append("=").append(value));
  }
  return variables;
}

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  for (std::size_t i = 0; i < texts.size(); ++i) pointers[i] = texts[i].data();
  return pointers;
}

pid_t spawn_group(const Launch& launch, int input, int output, int lifeline) {
  posix_spawn_file_actions_t actions{};
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
  posix_spawn_file_actions_adddup2(&actions, lifeline, lifeline_number);
  posix_spawn_file_actions_addclosefrom_np(&actions, lifeline_number + 1);
  if (!launch.directory.empty()) posix_spawn_file_actions_addchdir_np(&actions, launch.directory.c_str());
  posix_spawnattr_t attributes{};
  posix_spawnattr_init(&attributes);
  sigset_t signals{};
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  std::vector<std::string> arguments = launch.arguments;
  std::vector<std::string> environment = environment_with(launch.environment);
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, launch.program.c_str(), &actions, &attributes, pointers_to(arguments).data(),
                                 pointers_to(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  errno = error;
  if (error != 0) fail_system("cannot run " + launch.program);
  return pid;
}

}  // namespace

Child::Child(const Launch& launch) {
  Ends socket = make_ends(true);
  Ends output = make_ends(false);
  Ends lifeline = make_ends(false);
  for (const int own : {socket.first.get(), output.first.get(), lifeline.second.get()}) {
    withhold_from_forks(own);
    fcntl(own, F_SETFL, O_NONBLOCK);
  }
  pid_ = spawn_group(launch, socket.second.get(), output.second.get(), lifeline.first.get());
  // When the other end closes, the kernel itself kills the group. PR_SET_PDEATHSIG would not reach past a shell.
  fcntl(lifeline.first.get(), F_SETOWN, -pid_);
  fcntl(lifeline.first.get(), F_SETSIG, SIGKILL);
  fcntl(lifeline.first.get(), F_SETFL, O_ASYNC);
  socket_ = std::move(socket.first);
  output_ = std::move(output.first);
  lifeline_ = std::move(lifeline.second);
}

Child::~Child() {
  kill_group();
  if (!status_) waitpid(pid_, nullptr, 0);
}

// Once it has been reaped, its number may be another's.
void Child::kill_group() const {
  if (!status_) kill(-pid_, SIGKILL);
}

bool Child::is_frozen() const {
  siginfo_t stopped{};
  return waitid(P_PID, pid_, &stopped, WSTOPPED | WNOHANG | WNOWAIT) == 0 && stopped.si_pid != 0;
}

std::optional<int> Child::exit_status() {
  if (status_) return status_;
  siginfo_t ended{};
  // A module that waits for any child may have reaped it.
  if (waitid(P_PID, pid_, &ended, WEXITED | WNOHANG | WNOWAIT) < 0) return status_ = SIGKILL;
  if (ended.si_pid == 0) return std::nullopt;
  kill_group();
  waitpid(pid_, &status_.emplace(), 0);
  return status_;
}

}  // namespace tpmon::services
