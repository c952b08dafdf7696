#include "base/amqp/socket.hpp"

#include <netdb.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>

#include "base/amqp/mq_reason.hpp"

namespace tpmon::amqp {
namespace {

using Addresses = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;

Addresses find_host(const std::string& host, int port) {
  const addrinfo wanted{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int failure = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &wanted, &found))
    throw Refused(MqReason::host_not_available, host + ": " + gai_strerror(failure));
  return {found, freeaddrinfo};
}

// OpenSSL writes with write(), and the program's handling of SIGPIPE is not a library's to change.
class NoSigpipe {
 public:
  NoSigpipe() {
    sigaddset(&just_it_, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &just_it_, &before_);
    ERR_clear_error();
    errno = 0;
  }
  ~NoSigpipe() {
    const timespec no_wait{};
    if (errno == EPIPE) sigtimedwait(&just_it_, nullptr, &no_wait);
    pthread_sigmask(SIG_SETMASK, &before_, nullptr);
  }

 private:
  sigset_t just_it_{};
  sigset_t before_{};
};

}  // namespace

Socket::Socket(const Dialling& dialling, Clock::time_point deadline) : bio_(nullptr, BIO_free_all) {
  connect(dialling, deadline);
  if (dialling.new_tls) shake_hands(dialling, deadline);
}

void Socket::connect(const Dialling& dialling, Clock::time_point deadline) {
  const Addresses addresses = find_host(dialling.endpoint.host, dialling.endpoint.port);
  const Addresses own =
      dialling.local_address.empty() ? Addresses(nullptr, freeaddrinfo) : find_host(dialling.local_address, 0);
  int failure = 0;
  for (const addrinfo* address = addresses.get(); address != nullptr; address = address->ai_next) {
    descriptor_ = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    const bool bound = descriptor_ >= 0 && (!own || bind(descriptor_, own->ai_addr, own->ai_addrlen) == 0);
    failure = bound ? EINPROGRESS : errno;
    if (descriptor_ >= 0) bio_.reset(BIO_new_socket(descriptor_, BIO_CLOSE));
    while (failure == EINPROGRESS || failure == EALREADY) {
      failure = ::connect(descriptor_, address->ai_addr, address->ai_addrlen) == 0 ? 0 : errno;
      if (failure != EINPROGRESS && failure != EALREADY) break;
      if (Clock::now() >= deadline) failure = ETIMEDOUT;
      wait(true, -1, deadline);
      if (dialling.meanwhile) dialling.meanwhile();
    }
    if (failure != 0) continue;
    tune_connection(descriptor_);
    // Keepalives wait while data is unacknowledged. Only this end gives up on it: a slow receiver may stay.
    const int patience_ms = 60'000;
    setsockopt(descriptor_, IPPROTO_TCP, TCP_USER_TIMEOUT, &patience_ms, sizeof patience_ms);
    return;
  }
  throw Refused(MqReason::host_not_available, std::strerror(failure));
}

void Socket::shake_hands(const Dialling& dialling, Clock::time_point deadline) {
  tls_ = dialling.new_tls();
  SSL_set_connect_state(tls_);
  SSL_set_mode(tls_, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  BIO* secure = BIO_new(BIO_f_ssl());
  BIO_set_ssl(secure, tls_, BIO_CLOSE);
  bio_.reset(BIO_push(secure, bio_.release()));
  while (true) {
    if (const NoSigpipe guard; moved(static_cast<int>(BIO_do_handshake(secure))) > 0) return;
    if (Clock::now() >= deadline) throw Refused(MqReason::host_not_available, "the TLS handshake had no answer");
    wait(BIO_should_write(secure) != 0, -1, deadline);
    if (dialling.meanwhile) dialling.meanwhile();
  }
}

std::string Socket::local_address() const {
  sockaddr_storage own{};
  socklen_t size = sizeof own;
  std::array<char, NI_MAXHOST> text{};
  getsockname(descriptor_, reinterpret_cast<sockaddr*>(&own), &size);
  getnameinfo(reinterpret_cast<sockaddr*>(&own), size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
  return text.data();
}

// Only a loopback address can be reached from one.
bool Socket::is_loopback() const {
  return local_address().starts_with("127.") || local_address() == "::1";
}

std::size_t Socket::moved(int count) const {
  if (count > 0 || BIO_should_retry(bio_.get())) return std::max(count, 0);
  if (tls_ != nullptr && SSL_get_verify_result(tls_) != X509_V_OK) {
    throw Refused(
        MqReason::ssl_initialization_error,
        std::string("the other end's certificate: ") + X509_verify_cert_error_string(SSL_get_verify_result(tls_)));
  }
  const char* cause = ERR_reason_error_string(ERR_peek_error());
  if (cause != nullptr && ERR_GET_REASON(ERR_peek_error()) != SSL_R_UNEXPECTED_EOF_WHILE_READING)
    throw Refused(MqReason::ssl_initialization_error, std::string("TLS failed: ") + cause);
  throw Refused(MqReason::connection_broken,
                errno == 0 ? "the other end closed the connection" : std::strerror(errno));
}

std::size_t Socket::read(char* room, std::size_t size) {
  const NoSigpipe guard;
  return moved(BIO_read(bio_.get(), room, static_cast<int>(size)));
}

std::size_t Socket::write(std::string_view bytes) {
  const NoSigpipe guard;
  return moved(BIO_write(bio_.get(), bytes.data(), static_cast<int>(bytes.size())));
}

void Socket::wait(bool to_write, int other, Clock::time_point until) const {
  std::array<pollfd, 2> watched{
      {{descriptor_, static_cast<short>(POLLIN | (to_write ? POLLOUT : 0)), 0}, {other, POLLIN, 0}}};
  const auto left =
      std::chrono::ceil<std::chrono::milliseconds>(std::min<Clock::duration>(until - Clock::now(), slice));
  poll(watched.data(), watched.size(), static_cast<int>(std::max<std::int64_t>(0, left.count())));
}

void tune_connection(int descriptor) {
  for (const auto& [level, option, value] : {std::array<int, 3>{IPPROTO_TCP, TCP_NODELAY, 1},
                                             {SOL_SOCKET, SO_KEEPALIVE, 1},
                                             {IPPROTO_TCP, TCP_KEEPIDLE, 30},
                                             {IPPROTO_TCP, TCP_KEEPINTVL, 10},
                                             {IPPROTO_TCP, TCP_KEEPCNT, 3}}) {
    setsockopt(descriptor, level, option, &value, sizeof value);
  }
}

}  // namespace tpmon::amqp
