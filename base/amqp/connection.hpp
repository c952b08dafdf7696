#pragma once

// One AMQP connection that this end makes, driven by the thread that calls it. Any call throws Refused once the
// other end has refused it, closed it or fallen silent.

#include <map>
#include <optional>

#include "base/amqp/mq_reason.hpp"
#include "base/amqp/proton.hpp"
#include "base/amqp/socket.hpp"

namespace tpmon::amqp {

struct Opening {
  std::string channel;
  std::string container;
  std::map<std::string, std::string> properties;
  std::chrono::seconds heartbeat{0};  // None if zero.
  std::string user;                   // None if empty.
  std::string password;
};

class AmqpConnection {
 public:
  static constexpr std::chrono::seconds time_to_open{10};

  // It has said nothing yet, so the caller can look at the certificate first.
  explicit AmqpConnection(Dialling dialling);
  // Returns once the other end has admitted it.
  void open(const Opening& opening);
  // Says goodbye, as far as that takes no waiting.
  ~AmqpConnection();
  AmqpConnection(const AmqpConnection&) = delete;
  AmqpConnection& operator=(const AmqpConnection&) = delete;

  [[nodiscard]] pn_connection_t* connection() const { return connection_.get(); }
  [[nodiscard]] pn_session_t* session() const { return session_; }
  [[nodiscard]] ssl_st* tls() const { return socket_.tls(); }

  [[nodiscard]] std::string local_address() const { return socket_.local_address(); }
  // Whether what it threw was the end of the connection, and not only of a link.
  [[nodiscard]] bool is_broken() const { return broken_; }

  // Opens a link whose termini are set, and returns once the other end has too. It frees one that is refused.
  void attach(pn_link_t* link);
  // Frees the link once the other end has answered. Only with `for_good` does a durable subscription end.
  void detach(pn_link_t* link, bool for_good);
  pn_delivery_t* send(pn_link_t* link, std::string_view message);
  // The link's next message, if all of it has arrived, and its delivery.
  static std::optional<std::pair<std::string, pn_delivery_t*>> take(pn_link_t* link);
  // Throws if the other end has closed the link.
  static void check(pn_link_t* link);

  // Moves bytes until the condition holds. Returns false if the time came first.
  bool await(const std::function<bool()>& condition, Clock::time_point until = Clock::time_point::max());
  // Moves what bytes it can, and if none came in, waits a little for more or for the other descriptor.
  void idle(int other, Clock::time_point until);

 private:
  bool move_bytes();
  bool exchange_bytes();
  void log_in(const Opening& opening);
  bool read();

  const Dialling dialling_;
  const Clock::time_point open_by_ = Clock::now() + time_to_open;
  Socket socket_;
  std::unique_ptr<pn_connection_t, decltype(&pn_connection_free)> connection_{pn_connection(), pn_connection_free};
  std::unique_ptr<pn_transport_t, decltype(&pn_transport_free)> transport_{pn_transport(), pn_transport_free};
  pn_session_t* session_ = nullptr;
  std::string input_;
  std::uint64_t sent_ = 0;
  std::string login_;
  bool broken_ = false;
};

// With the reason code that the condition carries.
Refused refusal_in(pn_condition_t* condition, const char* otherwise);

}  // namespace tpmon::amqp
