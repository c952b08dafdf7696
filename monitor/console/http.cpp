#include "monitor/console/http.hpp"

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <sstream>

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/text.hpp"

namespace tpmon::console {
namespace {

namespace http = boost::beast::http;

constexpr std::size_t most_connections = 256;
constexpr std::uint32_t longest_header_bytes = 32 << 10;
constexpr std::uint64_t longest_request_bytes = 1 << 20;
constexpr std::chrono::seconds patience{30};

std::string to_bytes(Response response, bool keep_alive, bool with_body) {
  http::response<http::string_body> message(static_cast<http::status>(response.status), 11,
                                            std::move(response.body));
  message.set(http::field::content_type, response.type);
  message.set(http::field::cache_control, "no-store");
  message.set("X-Content-Type-Options", "nosniff");
  message.set("Referrer-Policy", "same-origin");
  // With Trusted Types required and no policy to make one, the browser refuses every string given as markup.
  message.set("Content-Security-Policy",
              "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
              "require-trusted-types-for 'script'; trusted-types 'none'");
  message.keep_alive(keep_alive);
  message.prepare_payload();
  std::ostringstream bytes;
  with_body ? bytes << message : bytes << message.base();
  return bytes.str();
}

}  // namespace

// One connection. The port owns it, and its stream and timer call nothing once it is gone.
class HttpPort::Visit : public std::enable_shared_from_this<Visit> {
 public:
  Visit(HttpPort& port, net::Stream stream) : port_(port), stream_(std::move(stream)), timer_(port.loop_) {}

  void start() {
    if (port_.tls_ == nullptr) return await_request();
    wind_timer();
    stream_.peek([this](int first) {
      if (first != net::tls_handshake_byte) return send({400, "This port speaks HTTPS.\n"}, false);
      stream_.start_tls(port_.tls_,
                        [this](const std::string& failure) { failure.empty() ? await_request() : end(); });
    });
  }

  [[nodiscard]] bool awaits_answer() const { return awaits_answer_; }

 private:
  void wind_timer() {
    timer_.set(Clock::now() + patience, [this] { end(); });
  }

  void end() { port_.visits_.remove(shared_from_this()); }

  void await_request() {
    wind_timer();
    parser_.emplace();
    parser_->header_limit(longest_header_bytes);
    parser_->body_limit(longest_request_bytes);
    parse();
  }

  void parse() {
    boost::system::error_code failure;
    while (!input_.empty() && !failure && !parser_->is_done())
      input_.erase(0, parser_->put(boost::asio::buffer(input_), failure));
    if (failure == http::error::header_limit || input_.size() > longest_request_bytes)
      return send({431, "The headers are over 32 KiB.\n"}, false);
    if (failure == http::error::body_limit) return send({413, "The request is over 1 MiB.\n"}, false);
    if (failure && failure != http::error::need_more)
      return send({400, "This is not HTTP: " + failure.message() + "\n"}, false);
    if (parser_->is_done()) return serve(parser_->release());
    stream_.read([this](std::string_view bytes) {
      input_ += bytes;
      bytes.empty() ? end() : parse();
    });
  }

  void serve(http::request<http::string_body> message) {
    auto& visits = port_.visits_;
    visits.splice(visits.end(), visits, std::ranges::find(visits, shared_from_this()));
    // An operator's command may take as long as it likes.
    timer_.set(Clock::time_point::max(), nullptr);
    awaits_answer_ = true;
    const bool head = message.method() == http::verb::head;
    Request request{.method = head ? "GET" : std::string(message.method_string()),
                    .path = std::string(message.target().substr(0, message.target().find('?'))),
                    .body = std::move(message.body()),
                    .peer = stream_.peer(),
                    .secure = port_.tls_ != nullptr};
    for (const auto& field : message)
      request.headers[lower_case(std::string(field.name_string()))] = std::string(field.value());
    port_.handler_(request, [weak = weak_from_this(), keep_alive = message.keep_alive(), head](Response response) {
      if (const auto self = weak.lock()) self->send(std::move(response), keep_alive, !head);
    });
  }

  void send(Response response, bool keep_alive, bool with_body = true) {
    awaits_answer_ = false;
    wind_timer();
    stream_.write(to_bytes(std::move(response), keep_alive, with_body), [this, keep_alive](bool written) {
      if (written && keep_alive) return await_request();
      stream_.hang_up();
      end();
    });
  }

  HttpPort& port_;
  net::Stream stream_;
  net::Timer timer_;
  std::string input_;
  bool awaits_answer_ = false;
  std::optional<http::request_parser<http::string_body>> parser_;
};

HttpPort::HttpPort(net::Loop& loop, std::string what, Endpoint place, ssl_ctx_st* tls, Handler handler)
    : loop_(loop), what_(std::move(what)), place_(std::move(place)), tls_(tls), handler_(std::move(handler)) {
  listen();
}

void HttpPort::listen() {
  try {
    acceptors_ = net::listen_on(loop_, place_.host, place_.port, 0,
                                [this](net::Stream stream) { accept(std::move(stream)); });
    log(event::listening, "{} is listening at {}://{}/", what_, tls_ == nullptr ? "http" : "https",
        place_.authority());
  } catch (const Error& error) {
    if (std::exchange(problem_, error.what()) != error.what())
      log(event::cannot_listen, "{} is not listening: {}; trying again", what_, error.what());
    retry_.set(Clock::now() + std::chrono::seconds(1), [this] { listen(); });
  }
}

void HttpPort::accept(net::Stream stream) {
  if (visits_.size() >= most_connections) {
    const auto idle = std::ranges::find_if(visits_, [](const auto& visit) { return !visit->awaits_answer(); });
    if (idle == visits_.end()) return;
    visits_.erase(idle);
  }
  visits_.emplace_back(std::make_shared<Visit>(*this, std::move(stream)))->start();
}

}  // namespace tpmon::console
