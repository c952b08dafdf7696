#include "dbq/pg/socket_watch.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>

namespace tpmon::dbq {

SocketWatch::SocketWatch(int socket) : socket_(fcntl(socket, F_DUPFD_CLOEXEC, 0), "keep a connection's socket") {}

Clock::duration SocketWatch::silence() const {
  const Clock::time_point since = waiting_since_;
  const Clock::time_point now = Clock::now();
  if (since > now) return {};
  tcp_info tcp{};
  socklen_t size = sizeof tcp;
  if (getsockopt(socket_.get(), IPPROTO_TCP, TCP_INFO, &tcp, &size) != 0) return now - since;
  return std::min<Clock::duration>(
      now - since, std::chrono::milliseconds(std::min(tcp.tcpi_last_data_recv, tcp.tcpi_last_data_sent)));
}

void SocketWatch::cut() const {
  shutdown(socket_.get(), SHUT_RDWR);
}

}  // namespace tpmon::dbq
