#pragma once

// Asio's sockets and timers, behind a light header. All of it belongs to the loop's thread, except Loop::post().

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.hpp"

struct ssl_ctx_st;

namespace tpmon::security {
class Handshake;
}

namespace tpmon::net {

// What a TLS connection starts with.
constexpr int tls_handshake_byte = 0x16;

using Task = std::function<void()>;

class Loop {
 public:
  Loop();
  ~Loop();

  void run();
  void stop();
  void post(Task task);
  // Also unblocks the signal.
  void on_signal(int signal, Task task);

  struct State;
  [[nodiscard]] State& state() const { return *state_; }

 private:
  std::unique_ptr<State> state_;
};

class Timer {
 public:
  explicit Timer(Loop& loop);
  ~Timer();

  // Replaces the task that was set. It is not run once the timer is gone.
  void set(Clock::time_point when, Task task);
  // When its task is due; the end of time if it has none.
  [[nodiscard]] Clock::time_point due() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

// One read and one write may be under way at a time. No callback runs after close().
class Stream {
 public:
  struct State;
  explicit Stream(std::shared_ptr<State> state) : state_(std::move(state)) {}
  Stream(Stream&&) = default;
  ~Stream() { close(); }

  [[nodiscard]] const std::string& peer() const;
  // Shows the first byte without taking it; -1 if there will be none.
  void peek(std::function<void(int)> done);
  // Gives the cause of a failure, or nothing.
  void start_tls(const std::shared_ptr<security::Handshake>& handshake,
                 std::function<void(const std::string&)> done);
  void start_tls(ssl_ctx_st* context, std::function<void(const std::string&)> done);
  // Gives nothing at the end of the input.
  void read(std::function<void(std::string_view)> done);
  void write(std::string bytes, std::function<void(bool)> done);
  // Closes once the peer has, or after two seconds. Closing on unread input could destroy what was last written.
  void hang_up();
  void close();

 private:
  std::shared_ptr<State> state_;
};

class Acceptor {
 public:
  // Throws Error(Reason::not_yet) if this host has no such address, and another for any other failure.
  Acceptor(Loop& loop, const std::string& address, int port, int backlog, std::function<void(Stream)> accepted);
  Acceptor(Acceptor&&) = default;
  ~Acceptor();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

// An acceptor for each address that an IPADDR stands for. It throws as Acceptor does.
std::vector<Acceptor> listen_on(Loop& loop, const std::string& ipaddr, int port, int backlog,
                                const std::function<void(Stream)>& accepted);

}  // namespace tpmon::net
