#include "services/runtime/process/pool.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "base/bell.hpp"
#include "base/clock.hpp"
#include "base/exit_status.hpp"
#include "base/log.hpp"
#include "base/text.hpp"

namespace tpmon::services {
namespace {

using namespace std::chrono_literals;
using Answer = ProcessPool::Answer;
using Kind = Answer::Kind;
using Progress = ProcessPool::Progress;

constexpr auto look_interval = 50ms;
constexpr auto longest_start = 60s;
// For a process whose input or whose socket has ended.
constexpr auto longest_exit = 5s;
constexpr auto shortest_restart_pause = 100ms;
constexpr auto longest_restart_pause = 10s;
constexpr std::size_t longest_line = 65'536;
constexpr std::size_t output_kept = 1'000;

// Appends what has come. Returns false at the end.
bool read_available(int descriptor, std::string& text) {
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): only what is read is used.
  std::array<char, longest_line> chunk;
  const ssize_t count = read(descriptor, chunk.data(), chunk.size());
  if (count > 0) text.append(chunk.data(), count);
  return count > 0 || (count < 0 && (errno == EAGAIN || errno == EINTR));
}

// One that is too long comes in pieces.
std::optional<std::string> take_line(std::string& text) {
  const std::size_t end = text.find('\n');
  if (end == std::string::npos && text.size() < longest_line) return std::nullopt;
  std::string line = text.substr(0, end);
  text.erase(0, end == std::string::npos ? end : end + 1);
  return line;
}

bool ended_by_itself(int status) {
  constexpr std::array from_outside{SIGKILL, SIGTERM, SIGINT, SIGHUP, SIGQUIT};
  // A shell reports its program's signal as 128 more.
  return std::ranges::count(from_outside, WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status) - 128) == 0;
}

}  // namespace

class ProcessPool::Keeper {
  struct Request {
    std::optional<Answer> answer;
    std::condition_variable answered;
    Progress progress = Progress::going;
  };

  struct Process {
    explicit Process(const Launch& launch) : child(launch) {}

    [[nodiscard]] bool takes_requests() const { return is_ready && !ending; }
    [[nodiscard]] std::string with_output(const std::string& cause) const {
      const std::string output(trim(last_output + unlogged));
      return output.empty() ? cause
                            : cause + "; its last output: " +
                                  valid_utf8(output.substr(output.size() - std::min(output.size(), output_kept)));
    }

    Child child;
    bool is_ready = false;
    bool has_reported = false;
    bool is_heard = true;  // Its socket is open.
    bool has_output = true;
    std::optional<Clock::time_point> deadline = Clock::now() + longest_start;  // At which it is killed.
    // Set once it is to end. With an answer, the monitor has ended it, and that is what its requests get.
    bool ending = false;
    std::optional<Answer> verdict;
    std::map<std::string, Request*> requests;
    std::string unsent;
    std::string unread;
    std::string unlogged;
    std::string last_output;
  };

  struct Place {
    std::unique_ptr<Process> process;
    Clock::time_point starts_at;
    Clock::duration pause{};
  };

 public:
  explicit Keeper(Settings settings) : settings_(std::move(settings)), places_(settings_.processes) {}

  void run() {
    std::unique_lock lock(mutex_);
    while (!closing_ || std::ranges::any_of(places_, [](const Place& each) { return each.process != nullptr; })) {
      for (Place& place : places_) {
        if (!place.process && !closing_ && Clock::now() >= place.starts_at) start(place);
      }
      const std::vector<pollfd> events = await_events(lock);
      for (std::size_t i = 0; i < places_.size(); ++i) {
        if (places_[i].process) tend(places_[i], events[2 * i].revents != 0, events[2 * i + 1].revents != 0);
      }
    }
  }

  void close() {
    const std::lock_guard lock(mutex_);
    closing_ = true;
    for (const Place& place : places_) {
      if (!place.process) continue;
      shutdown(place.process->child.socket(), SHUT_WR);
      expect_exit(*place.process);
    }
  }

  std::string await_start() {
    std::unique_lock lock(mutex_);
    room_.wait(lock, [&] { return !trouble_.empty() || least_busy() != nullptr; });
    return trouble_;
  }

  Answer ask(const std::string& text, const Look& look) {
    std::unique_lock lock(mutex_);
    const auto progress = [&](bool sent) {
      lock.unlock();
      const Progress found = look(sent);
      lock.lock();
      return found;
    };
    Process* process = nullptr;
    while ((process = least_busy()) == nullptr) {
      if (!trouble_.empty() && std::ranges::none_of(places_, [](const Place& each) {
            return each.process && each.process->takes_requests();
          }))
        return {Kind::unavailable, trouble_};
      if (room_.wait_for(lock, look_interval) == std::cv_status::timeout && progress(false) == Progress::given_up)
        return {Kind::withdrawn, "its process has not started yet"};
    }
    Request request;
    const std::string id = std::to_string(++last_id_);
    process->requests.emplace(id, &request);
    process->unsent += id + " " + text + "\n";
    send_some(*process);
    if (!process->unsent.empty()) bell_.ring();
    // While it has no answer, its process is still there.
    bool overran = false;
    while (!request.answered.wait_for(lock, look_interval, [&] { return request.answer.has_value(); })) {
      if (process->ending) continue;
      request.progress = progress(true);
      if (!request.answer && !process->ending) overran = end_if_stuck(*process, request);
    }
    Answer answer = std::move(request.answer).value_or(Answer{});
    if (overran && answer.kind != Kind::report) answer.kind = Kind::overran;
    return answer;
  }

  std::string dismiss(pid_t pid, const std::string& cause) {
    const std::lock_guard lock(mutex_);
    for (const Place& place : places_) {
      if (!place.process || place.process->child.pid() != pid) continue;
      if (!cause.empty()) return condemn(*place.process, cause);
      kill(*place.process, {Kind::withdrawn, "its process was replaced"});
    }
    return cause;
  }

 private:
  // Returns whether the request is to blame.
  bool end_if_stuck(Process& process, const Request& request) {
    const bool has_stalled = std::ranges::all_of(
        process.requests, [](const auto& each) { return each.second->progress == Progress::stalled; });
    if (!has_stalled && request.progress != Progress::given_up) return false;
    const bool is_to_blame = !has_stalled && !process.child.is_frozen();
    const std::string cause = is_to_blame   ? "its process ran past a time limit"
                              : has_stalled ? "its process did not answer"
                                            : "its process was frozen";
    log(event::process_ended, "service {}: {}, and is replaced", settings_.service, cause);
    kill(process, {is_to_blame ? Kind::withdrawn : Kind::died, process.with_output(cause)});
    return is_to_blame;
  }

  Process* least_busy() {
    Process* best = nullptr;
    for (const Place& place : places_) {
      Process* each = place.process.get();
      if (each == nullptr || !each->takes_requests() || std::ssize(each->requests) >= settings_.most_each) continue;
      if (best == nullptr || each->requests.size() < best->requests.size()) best = each;
    }
    return best;
  }

  void start(Place& place) {
    try {
      place.process = std::make_unique<Process>(settings_.launch);
    } catch (const Error& error) {
      note_trouble(error.what());
      pause(place);
    }
  }

  static void pause(Place& place) {
    place.starts_at = Clock::now() + place.pause;
    place.pause = std::clamp<Clock::duration>(2 * place.pause, shortest_restart_pause, longest_restart_pause);
  }

  void note_trouble(const std::string& cause) {
    if (std::exchange(trouble_, cause) != cause && settings_.is_logged)
      log(event::no_code, "service {} cannot be served here: {}", settings_.service, cause);
    room_.notify_all();
  }

  std::vector<pollfd> await_events(std::unique_lock<std::mutex>& lock) {
    std::vector<pollfd> watched;
    std::chrono::milliseconds patience = 4 * look_interval;
    for (const Place& place : places_) {
      const Process* process = place.process.get();
      const bool sends = process != nullptr && !process->unsent.empty();
      watched.push_back({process != nullptr && process->is_heard ? process->child.socket() : -1,
                         static_cast<short>(sends ? POLLIN | POLLOUT : POLLIN), 0});
      watched.push_back({process != nullptr && process->has_output ? process->child.output() : -1, POLLIN, 0});
      if (process == nullptr ? !closing_ : process->ending) patience = 10ms;
    }
    watched.push_back({bell_.descriptor(), POLLIN, 0});
    lock.unlock();
    poll(watched.data(), watched.size(), static_cast<int>(patience.count()));
    if (watched.back().revents != 0) bell_.wait(-1, {});
    lock.lock();
    return watched;
  }

  void tend(Place& place, bool has_spoken, bool has_printed) {
    Process& process = *place.process;
    const std::optional<int> status = has_spoken && !process.ending ? std::nullopt : process.child.exit_status();
    if (has_printed || status) log_output(process);
    if (has_spoken || status) listen(process);
    if (status) return bury(place, *status);
    if (!process.deadline || Clock::now() < *process.deadline) return;
    process.deadline.reset();
    if (closing_) return process.child.kill_group();
    condemn(process, process.is_heard ? "its process did not say that it is ready within a minute"
                                      : "its process closed its standard input");
  }

  void log_output(Process& process) {
    process.has_output = read_available(process.child.output(), process.unlogged);
    while (const auto line = take_line(process.unlogged)) {
      // One that keeps failing to start would fill the log with the same words.
      if (trouble_.empty() && settings_.is_logged)
        log(event::process_output, "service {}: {}", settings_.service, *line);
      process.last_output += *line + "\n";
      process.last_output.erase(0, process.last_output.size() - std::min(process.last_output.size(), output_kept));
    }
  }

  static void send_some(Process& process) {
    if (process.unsent.empty()) return;
    const ssize_t sent = send(process.child.socket(), process.unsent.data(), process.unsent.size(), MSG_NOSIGNAL);
    if (sent > 0) process.unsent.erase(0, sent);
  }

  void listen(Process& process) {
    send_some(process);
    if (process.is_heard && !read_available(process.child.socket(), process.unread)) {
      process.is_heard = false;
      expect_exit(process);
    }
    while (const auto line = take_line(process.unread)) hear(process, *line);
  }

  void hear(Process& process, const std::string& line) {
    if (!process.is_ready && line == "ready 1") {
      process.is_ready = true;
      if (!process.ending) process.deadline.reset();
      trouble_.clear();
      return room_.notify_all();
    }
    const std::size_t space = line.find(' ');
    const auto request = process.requests.find(line.substr(0, space));
    if (request == process.requests.end() || space == std::string::npos) {
      condemn(process,
              "its process said '" + printable(valid_utf8(line.substr(0, 60))) + "', which is not in the protocol");
      return;
    }
    process.has_reported = true;
    request->second->answer = Answer{Kind::report, line.substr(space + 1), process.child.pid()};
    request->second->answered.notify_one();
    process.requests.erase(request);
    room_.notify_one();
  }

  static void expect_exit(Process& process) {
    if (!std::exchange(process.ending, true)) process.deadline = Clock::now() + longest_exit;
  }

  void kill(Process& process, const Answer& verdict) {
    if (!process.verdict) process.verdict = verdict;
    process.ending = true;
    process.child.kill_group();
    bell_.ring();
  }

  std::string condemn(Process& process, const std::string& cause) {
    if (process.verdict) return process.verdict->text;
    log_output(process);
    note_trouble(process.with_output(cause));
    process.has_reported = false;
    kill(process, {Kind::unavailable, trouble_});
    return trouble_;
  }

  void bury(Place& place, int status) {
    const std::unique_ptr<Process> process = std::move(place.process);
    const std::string cause = "its process " + describe_exit(status);
    if (!process->is_ready && !process->verdict && !closing_)
      note_trouble(process->with_output(cause + " before it was ready"));
    if (process->is_ready && !process->verdict && !closing_)
      log(event::process_ended, "service {}: {}, and is replaced", settings_.service, cause);
    const bool crashed = process->requests.size() == 1 && ended_by_itself(status);
    for (const auto& [id, request] : process->requests) {
      request->answer =
          process->verdict.value_or(Answer{crashed ? Kind::crashed : Kind::died, process->with_output(cause)});
      request->answered.notify_one();
    }
    if (process->has_reported) place.pause = {};
    pause(place);
  }

  const Settings settings_;
  Bell bell_;
  std::mutex mutex_;
  std::condition_variable room_;
  std::vector<Place> places_;
  std::string trouble_;  // Why the last process failed, until another is ready.
  std::uint64_t last_id_ = 0;
  bool closing_ = false;
};

ProcessPool::ProcessPool(Settings settings) : keeper_(std::make_shared<Keeper>(std::move(settings))) {
  std::thread([keeper = keeper_] { keeper->run(); }).detach();
}

ProcessPool::~ProcessPool() {
  keeper_->close();
}

ProcessPool::Answer ProcessPool::ask(const std::string& request, const Look& look) {
  return keeper_->ask(request, look);
}

std::string ProcessPool::await_start() {
  return keeper_->await_start();
}

std::string ProcessPool::dismiss(pid_t process, const std::string& cause) {
  return keeper_->dismiss(process, cause);
}

}  // namespace tpmon::services
