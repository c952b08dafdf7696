#include "tests/support/proxy.hpp"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/un.h>

#include <array>
#include <atomic>
#include <map>

namespace tpmon::test {
namespace {

bool send_all(int socket, std::string_view bytes) {
  return send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes);
}

// Appends what has arrived. False at the end of the stream.
bool receive(int socket, std::string& bytes) {
  std::array<char, 65'536> block;
  const ssize_t size = recv(socket, block.data(), block.size(), 0);
  if (size > 0) bytes.append(block.data(), size);
  return size > 0;
}

// Follows what a client sends.
class Frontend {
 public:
  // The length of the first message, or 0 if it is not all there. The first of all has no type byte.
  [[nodiscard]] std::size_t whole_message(std::string_view bytes) const {
    const std::size_t start = started_ ? 1 : 0;
    if (bytes.size() < start + 4) return 0;
    std::uint32_t length = 0;
    bytes.copy(reinterpret_cast<char*>(&length), 4, start);
    return bytes.size() < start + ntohl(length) ? 0 : start + ntohl(length);
  }

  // Whether the message commits a put or a removal.
  bool commits_work(std::string_view message) {
    if (!std::exchange(started_, true)) return false;
    const char* first = message.data() + 5;
    std::string_view sql;
    if (message[0] == 'P') statements_[first] = first + std::strlen(first) + 1;
    if (message[0] == 'B') sql = statements_[first + std::strlen(first) + 1];
    if (message[0] == 'Q') sql = first;
    for (const char* work : {"dbq_store.remove", "dbq.remove_", "dbq_store.put_", "dbq.put",
                             "dbq_store.receive_forwarded", "dbq.begin_attempt"}) {
      worked_ = worked_ || sql.find(work) != std::string_view::npos;
    }
    if (sql.starts_with("ROLLBACK")) worked_ = false;
    return (sql.starts_with("COMMIT") || sql.ends_with("; COMMIT")) && std::exchange(worked_, false);
  }

 private:
  bool started_ = false;
  bool worked_ = false;
  std::map<std::string, std::string> statements_;
};

}  // namespace

// One connection, with a thread for each direction.
class Proxy::Stream {
 public:
  Stream(Proxy& proxy, Descriptor client, bool swallowed)
      : proxy_(proxy),
        client_(std::move(client)),
        server_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket"),
        swallowed_(swallowed) {
    sockaddr_un address{.sun_family = AF_UNIX};
    proxy.server_socket_.string().copy(address.sun_path, sizeof address.sun_path - 1);
    if (!swallowed && connect(server_.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0)
      down_ = true;
    upward_ = std::jthread([this] {
      down_ ? refuse() : pass_requests();
      finish();
    });
    downward_ = std::jthread([this] {
      if (down_) return void(--running_);
      pass_replies();
      finish();
    });
  }
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() { close_both(); }

  bool swallow_if(const std::string& application) {
    const std::lock_guard lock(mutex_);
    return running_ == 2 && startup_.find(application) != std::string::npos && !swallowed_.exchange(true);
  }
  [[nodiscard]] bool done() const { return running_ == 0; }
  void close_both() const {
    shutdown(client_.get(), SHUT_RDWR);
    shutdown(server_.get(), SHUT_RDWR);
  }

 private:
  // libpq moves on to the next host after this, as after a refused connection, but not after a bare close.
  void refuse() const {
    using namespace std::string_view_literals;
    std::string ignored;
    receive(client_.get(), ignored);
    send_all(client_.get(), "E\0\0\0\x27SFATAL\0C57P03\0Mthe server is down\0\0"sv);
  }

  void finish() {
    if (!swallowed_) close_both();
    --running_;
  }

  void pass_requests() {
    Frontend frontend;
    for (std::string bytes; receive(client_.get(), bytes);) {
      if (replied_.exchange(false)) std::this_thread::sleep_for(proxy_.delay_.load());
      std::size_t whole = 0;
      while (const std::size_t size = frontend.whole_message(std::string_view(bytes).substr(whole))) {
        const std::string_view message = std::string_view(bytes).substr(whole, size);
        if (const std::lock_guard lock(mutex_); startup_.empty()) startup_ = message;
        const auto cut = frontend.commits_work(message) && !swallowed_ ? proxy_.take_cut() : std::nullopt;
        if (cut == Moment::before_commit) {
          send_all(server_.get(), std::string_view(bytes).substr(0, whole));
          return;
        }
        if (cut) losing_reply_ = true;
        whole += size;
      }
      if (!swallowed_ && !send_all(server_.get(), std::string_view(bytes).substr(0, whole))) return;
      bytes.erase(0, whole);
    }
  }

  void pass_replies() {
    for (std::string bytes; receive(server_.get(), bytes); bytes.clear()) {
      replied_ = true;
      // The command's tag says that it committed; ReadyForQuery without it, that it failed.
      using namespace std::string_view_literals;
      if (losing_reply_ &&
          (bytes.find("COMMIT\0"sv) != std::string::npos || bytes.find("Z\0\0\0\5"sv) != std::string::npos))
        return;
      if (!swallowed_ && !losing_reply_ && !send_all(client_.get(), bytes)) return;
    }
  }

  Proxy& proxy_;
  const Descriptor client_;
  const Descriptor server_;
  std::mutex mutex_;
  std::string startup_;
  bool down_ = false;
  std::atomic<bool> swallowed_;
  std::atomic<bool> losing_reply_ = false;
  std::atomic<bool> replied_ = false;
  std::atomic<int> running_ = 2;
  std::jthread upward_;
  std::jthread downward_;
};

std::pair<Descriptor, int> listen_on_loopback() {
  Descriptor listener(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket");
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  if (bind(listener.get(), generic, size) != 0 || listen(listener.get(), SOMAXCONN) != 0 ||
      getsockname(listener.get(), generic, &size) != 0) {
    fail_system("cannot listen on loopback");
  }
  return {std::move(listener), ntohs(address.sin_port)};
}

Proxy::Proxy(std::filesystem::path server_socket) : server_socket_(std::move(server_socket)) {
  std::tie(listener_, port_) = listen_on_loopback();
  acceptor_ = std::thread([this] { accept_connections(); });
}

Proxy::~Proxy() {
  shutdown(listener_.get(), SHUT_RDWR);
  acceptor_.join();
  streams_.clear();
}

void Proxy::accept_connections() {
  for (int client = 0; (client = accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)) >= 0;) {
    const int on = 1;
    setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    const std::lock_guard lock(mutex_);
    streams_.remove_if([](const Stream& stream) { return stream.done(); });
    streams_.emplace_back(*this, Descriptor(client, "accept"), partitioned_);
  }
}

void Proxy::cut(Moment moment) {
  const std::lock_guard lock(mutex_);
  cut_ = moment;
}

bool Proxy::armed() {
  const std::lock_guard lock(mutex_);
  return cut_.has_value();
}

std::optional<Proxy::Moment> Proxy::take_cut() {
  const std::lock_guard lock(mutex_);
  return std::exchange(cut_, std::nullopt);
}

int Proxy::swallow(const std::string& application) {
  const std::lock_guard lock(mutex_);
  int count = 0;
  for (Stream& stream : streams_) count += stream.swallow_if(application) ? 1 : 0;
  return count;
}

void Proxy::partition(bool on) {
  {
    const std::lock_guard lock(mutex_);
    partitioned_ = on;
  }
  if (on) swallow("");
}

void Proxy::reset() {
  const std::lock_guard lock(mutex_);
  for (const Stream& stream : streams_) stream.close_both();
}

}  // namespace tpmon::test
