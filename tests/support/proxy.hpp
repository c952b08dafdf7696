#pragma once

// A loopback TCP proxy to a server's socket, which breaks connections on request. It understands just enough of
// PostgreSQL's protocol to know a connection's application and to see a COMMIT go by.

#include <atomic>
#include <filesystem>
#include <list>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "base/descriptor.hpp"

namespace tpmon::test {

class Proxy {
 public:
  enum class Moment { before_commit, after_commit };

  explicit Proxy(std::filesystem::path server_socket);
  Proxy(const Proxy&) = delete;
  Proxy& operator=(const Proxy&) = delete;
  ~Proxy();

  [[nodiscard]] int port() const { return port_; }

  // Closes the next connection that commits a put or a removal. After the commit, the reply is what is lost.
  void cut(Moment moment);
  // Whether that has yet to happen.
  bool armed();

  // The open connections whose application's name holds this text pass nothing more, not even their closing.
  // Returns how many there were.
  int swallow(const std::string& application);
  // While on, that goes for every connection, new ones too.
  void partition(bool on);
  // Closes every connection at both ends.
  void reset();
  // Holds back each request that follows a reply, as a network would.
  void delay(std::chrono::microseconds round_trip) { delay_ = round_trip; }

 private:
  class Stream;

  void accept_connections();
  std::optional<Moment> take_cut();

  const std::filesystem::path server_socket_;
  Descriptor listener_;
  int port_ = 0;
  std::mutex mutex_;
  std::list<Stream> streams_;
  std::optional<Moment> cut_;
  bool partitioned_ = false;
  std::atomic<std::chrono::microseconds> delay_;
  std::thread acceptor_;
};

// A listening socket on 127.0.0.1, and the port that the system gave it.
std::pair<Descriptor, int> listen_on_loopback();

}  // namespace tpmon::test
