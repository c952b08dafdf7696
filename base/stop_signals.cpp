#include "base/stop_signals.hpp"

#include <poll.h>
#include <sys/signalfd.h>

#include <algorithm>
#include <array>
#include <csignal>

namespace tpmon {
namespace {

constexpr std::array numbers{SIGINT, SIGTERM, SIGHUP};

// A descriptor of -1 is none, and so is a time of -1.
bool comes_first(int signals, int descriptor, int patience_ms) {
  std::array<pollfd, 2> watched{{{signals, POLLIN, 0}, {descriptor, POLLIN, 0}}};
  poll(watched.data(), watched.size(), patience_ms);
  return watched[0].revents != 0;
}

}  // namespace

StopSignals::StopSignals() {
  sigset_t heeded{};
  for (const int number : numbers) {
    struct sigaction action {};
    sigaction(number, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&heeded, number);
  }
  pending_ = Descriptor(signalfd(-1, &heeded, SFD_CLOEXEC), "watch for signals");
  pthread_sigmask(SIG_BLOCK, &heeded, nullptr);
}

bool StopSignals::has_come() const {
  return comes_first(descriptor(), -1, 0);
}

Error StopSignals::error() {
  sigset_t pending{};
  sigpending(&pending);
  const auto* came = std::ranges::find_if(numbers, [&](int number) { return sigismember(&pending, number) == 1; });
  return {Reason::not_yet,
          std::string("interrupted by SIG") + sigabbrev_np(came == numbers.end() ? SIGINT : *came)};
}

void StopSignals::check() const {
  if (has_come()) throw error();
}

void StopSignals::await_readable(int descriptor) const {
  if (comes_first(pending_.get(), descriptor, -1)) throw error();
}

void StopSignals::pause(std::chrono::milliseconds duration) const {
  if (comes_first(descriptor(), -1, static_cast<int>(duration.count()))) throw error();
}

}  // namespace tpmon
