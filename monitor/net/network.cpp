#include "monitor/net/network.hpp"

// Boost 1.74 relies on it without including it.
#include <utility>

// clang-format off
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/v6_only.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
// clang-format on

#include <list>
#include <optional>

#include "base/amqp/socket.hpp"
#include "base/error.hpp"
#include "monitor/security/address.hpp"
#include "monitor/security/tls.hpp"

namespace tpmon::net {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;

struct Loop::State {
  asio::io_context context{1};
  asio::executor_work_guard<asio::io_context::executor_type> work = asio::make_work_guard(context);
  std::list<asio::signal_set> signals;
};

Loop::Loop() : state_(std::make_unique<State>()) {}
Loop::~Loop() = default;

void Loop::run() {
  state_->context.run();
}

void Loop::stop() {
  state_->context.stop();
}

void Loop::post(Task task) {
  asio::post(state_->context, std::move(task));
}

void Loop::on_signal(int signal, Task task) {
  state_->signals.emplace_back(state_->context, signal).async_wait([task = std::move(task)](error_code, int) {
    task();
  });
  sigset_t just_it{};
  sigaddset(&just_it, signal);
  pthread_sigmask(SIG_UNBLOCK, &just_it, nullptr);
}

struct Timer::State {
  asio::steady_timer timer;
  Task task;
};

Timer::Timer(Loop& loop) : state_(std::make_shared<State>(State{asio::steady_timer(loop.state().context), {}})) {}
Timer::~Timer() = default;

void Timer::set(Clock::time_point when, Task task) {
  state_->task = std::move(task);
  state_->timer.expires_at(when);
  state_->timer.async_wait([weak = std::weak_ptr(state_)](error_code cancelled) {
    const auto state = weak.lock();
    // A wait that had already ended cannot be cancelled.
    if (!cancelled && state && state->task && state->timer.expiry() <= Clock::now())
      std::exchange(state->task, nullptr)();
  });
}

Clock::time_point Timer::due() const {
  return state_->task ? state_->timer.expiry() : Clock::time_point::max();
}

struct Stream::State : std::enable_shared_from_this<State> {
  State(tcp::socket its_socket, std::string its_peer) : socket(std::move(its_socket)), peer(std::move(its_peer)) {}

  tcp::socket socket;
  std::string peer;
  std::shared_ptr<security::Handshake> handshake;
  std::optional<asio::ssl::stream<tcp::socket&>> tls;
  std::array<char, 16'384> input;  // Not cleared, so that an idle connection leaves most of it untouched.
  std::string output;
  bool abandoned = false;

  // Keeps the buffers alive until the operation ends.
  template <class Done>
  auto guard(Done done) {
    return [self = shared_from_this(), done = std::move(done)](auto... results) {
      if (!self->abandoned) done(results...);
    };
  }

  template <class Use>
  void with_transport(Use use) {
    tls ? use(*tls) : use(socket);
  }

  void shut() {
    error_code ignored;
    socket.close(ignored);
  }

  void discard_input(const std::shared_ptr<asio::steady_timer>& limit) {
    socket.async_read_some(asio::buffer(input),
                           [self = shared_from_this(), limit](error_code failure, std::size_t) {
                             if (!failure) return self->discard_input(limit);
                             limit->cancel();
                           });
  }
};

const std::string& Stream::peer() const {
  return state_->peer;
}

void Stream::peek(std::function<void(int)> done) {
  State& state = *state_;
  state.socket.async_receive(asio::buffer(state.input, 1), tcp::socket::message_peek,
                             state.guard([&state, done = std::move(done)](error_code failure, std::size_t) {
                               done(failure ? -1 : static_cast<unsigned char>(state.input[0]));
                             }));
}

void Stream::start_tls(const std::shared_ptr<security::Handshake>& handshake,
                       std::function<void(const std::string&)> done) {
  state_->handshake = handshake;
  start_tls(handshake->context(), std::move(done));
}

void Stream::start_tls(ssl_ctx_st* context, std::function<void(const std::string&)> done) {
  State& state = *state_;
  SSL_CTX_up_ref(context);
  asio::ssl::context borrowed(context);
  state.tls.emplace(state.socket, borrowed);
  if (state.handshake) state.handshake->attend(state.tls->native_handle());
  state.tls->async_handshake(
      asio::ssl::stream_base::server, state.guard([done = std::move(done)](error_code failure) {
        const char* reason = failure.category() == asio::error::get_ssl_category()
                                 ? ERR_reason_error_string(static_cast<unsigned>(failure.value()))
                                 : nullptr;
        done(!failure ? "" : reason == nullptr ? failure.message() : reason);
      }));
}

void Stream::read(std::function<void(std::string_view)> done) {
  State& state = *state_;
  state.with_transport([&](auto& transport) {
    transport.async_read_some(asio::buffer(state.input),
                              state.guard([&state, done = std::move(done)](error_code, std::size_t size) {
                                done({state.input.data(), size});
                              }));
  });
}

void Stream::write(std::string bytes, std::function<void(bool)> done) {
  State& state = *state_;
  state.output = std::move(bytes);
  state.with_transport([&](auto& transport) {
    asio::async_write(transport, asio::buffer(state.output),
                      state.guard([&state, done = std::move(done)](error_code failure, std::size_t) {
                        std::string().swap(state.output);
                        done(!failure);
                      }));
  });
}

void Stream::hang_up() {
  if (std::exchange(state_->abandoned, true)) return;
  const auto limit = std::make_shared<asio::steady_timer>(state_->socket.get_executor(), std::chrono::seconds(2));
  limit->async_wait([state = state_, limit](error_code) { state->shut(); });
  if (state_->tls) return state_->tls->async_shutdown([state = state_, limit](error_code) { limit->cancel(); });
  error_code ignored;
  state_->socket.shutdown(tcp::socket::shutdown_send, ignored);
  state_->discard_input(limit);
}

void Stream::close() {
  if (state_ && !std::exchange(state_->abandoned, true)) state_->shut();
}

struct Acceptor::State : std::enable_shared_from_this<State> {
  State(asio::io_context& context, std::function<void(Stream)> on_accept)
      : acceptor(context), pause(context), accepted(std::move(on_accept)) {}

  tcp::acceptor acceptor;
  asio::steady_timer pause;
  tcp::endpoint peer;
  std::function<void(Stream)> accepted;

  void accept() {
    acceptor.async_accept(peer, [self = shared_from_this()](error_code failure, tcp::socket socket) {
      if (!self->acceptor.is_open()) return;
      if (failure) {
        // Out of descriptors or memory, most likely. Trying again at once would spin.
        self->pause.expires_after(std::chrono::milliseconds(50));
        return self->pause.async_wait([self](error_code) { self->accept(); });
      }
      amqp::tune_connection(socket.native_handle());
      self->accepted(Stream(std::make_shared<Stream::State>(std::move(socket), self->peer.address().to_string())));
      self->accept();
    });
  }
};

Acceptor::Acceptor(Loop& loop, const std::string& address, int port, int backlog,
                   std::function<void(Stream)> accepted)
    : state_(std::make_shared<State>(loop.state().context, std::move(accepted))) {
  try {
    const tcp::endpoint place(asio::ip::make_address(address), static_cast<unsigned short>(port));
    tcp::acceptor& acceptor = state_->acceptor;
    acceptor.open(place.protocol());
    acceptor.set_option(tcp::acceptor::reuse_address(true));
    if (place.address().is_v6()) acceptor.set_option(asio::ip::v6_only(true));
    acceptor.bind(place);
    acceptor.listen(backlog == 0 ? SOMAXCONN : backlog);
  } catch (const boost::system::system_error& error) {
    const bool absent = error.code().value() == EADDRNOTAVAIL || error.code().value() == EAFNOSUPPORT;
    throw Error(absent ? Reason::not_yet : Reason::failed,
                address + " port " + std::to_string(port) + ": " + error.code().message());
  }
  state_->accept();
}

Acceptor::~Acceptor() {
  error_code ignored;
  if (state_) state_->acceptor.close(ignored);
}

std::vector<Acceptor> listen_on(Loop& loop, const std::string& ipaddr, int port, int backlog,
                                const std::function<void(Stream)>& accepted) {
  std::vector<Acceptor> acceptors;
  for (const std::string& address : security::listening_addresses(ipaddr)) {
    try {
      acceptors.emplace_back(loop, address, port, backlog, accepted);
    } catch (const Error& error) {
      // The second is IPv6, which a host may lack.
      if (error.reason() != Reason::not_yet || acceptors.empty()) throw;
    }
  }
  return acceptors;
}

}  // namespace tpmon::net
