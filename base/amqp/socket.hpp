#pragma once

// A connection that this end makes, plain or TLS. It never blocks once it is made. Failures throw Refused.

#include <chrono>
#include <functional>
#include <memory>

#include "base/clock.hpp"
#include "base/endpoint.hpp"

struct bio_st;
struct ssl_st;

namespace tpmon::amqp {

struct Dialling {
  Endpoint endpoint;
  std::string local_address;         // Empty for any.
  std::function<ssl_st*()> new_tls;  // Empty for none.
  std::function<void()> meanwhile;   // Called several times a second in any wait for the other end. It may throw.
};

class Socket {
 public:
  static constexpr std::chrono::milliseconds slice{200};

  Socket(const Dialling& dialling, Clock::time_point deadline);

  // These two return how much they could move now.
  std::size_t read(char* room, std::size_t size);
  std::size_t write(std::string_view bytes);
  // For at most a slice. Also ends when `other`, unless it is -1, has something to read.
  void wait(bool to_write, int other, Clock::time_point until) const;

  [[nodiscard]] std::string local_address() const;
  [[nodiscard]] bool is_loopback() const;
  // Null for a plain one.
  [[nodiscard]] ssl_st* tls() const { return tls_; }

 private:
  void connect(const Dialling& dialling, Clock::time_point deadline);
  void shake_hands(const Dialling& dialling, Clock::time_point deadline);
  std::size_t moved(int count) const;

  std::unique_ptr<bio_st, void (*)(bio_st*)> bio_;
  ssl_st* tls_ = nullptr;
  int descriptor_ = -1;
};

// For either end: it sends at once, and finds a host that has vanished within a minute, whatever the heartbeat.
void tune_connection(int descriptor);

}  // namespace tpmon::amqp
