#pragma once

// Proton's engine for the server's end of one connection: bytes in, events and bytes out.
//
// SASL only collects what the client offers, and always succeeds. The password is judged once the channel is known,
// so that a refusal can carry its reason code.

#include <proton/connection_driver.h>

#include <optional>
#include <string>

#include "monitor/gateway/clients/flow_answers.hpp"
#include "monitor/gateway/conditions.hpp"

namespace tpmon::gateway {

struct Login {
  std::string user;
  std::string password;
};

class Engine {
 public:
  Engine(bool offer_plain, bool offer_external);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine() { pn_connection_driver_destroy(&driver_); }

  // Throws Error(Reason::usage) for what is not AMQP, or is past a limit.
  void receive(std::string_view bytes);
  // Passes on what it can of that input. Returns whether it passed on any.
  bool digest();
  // Stops reading, and has the close frame say why.
  void fail(const Refusal& refusal, const char* condition);

  pn_event_t* next_event() { return pn_connection_driver_next_event(&driver_); }
  // All that it has, which is whole frames.
  std::string take_output();
  // Whether, once its output is taken, it has nothing more to say.
  [[nodiscard]] bool has_ended() const { return failed_ || pn_transport_head_closed(driver_.transport); }

  [[nodiscard]] pn_connection_t* connection() const { return driver_.connection; }
  [[nodiscard]] pn_transport_t* transport() const { return driver_.transport; }

  std::optional<Login> login;

 private:
  static void on_sasl_init(pn_transport_t* transport, const char* mechanism, const pn_bytes_t* response);

  pn_connection_driver_t driver_{};
  std::string mechanisms_;
  FlowAnswers flow_answers_;
  std::string input_;
  std::size_t checked_ = 0;
  bool greeted_ = false;
  bool has_spoken_ = false;
  bool failed_ = false;
};

}  // namespace tpmon::gateway
