#include "monitor/gateway/clients/engine.hpp"

#include <proton/sasl.h>
#include <proton/sasl_plugin.h>

#include "base/text.hpp"
#include "monitor/gateway/limits.hpp"

namespace tpmon::gateway {
namespace {

Engine& engine_of(pn_transport_t* transport) {
  return *static_cast<Engine*>(pnx_sasl_get_context(transport));
}

}  // namespace

Engine::Engine(bool offer_plain, bool offer_external)
    : mechanisms_(std::string(offer_plain ? "PLAIN " : "") + (offer_external ? "EXTERNAL " : "") + "ANONYMOUS") {
  static constexpr pnx_sasl_implementation sasl{
      .free = [](pn_transport_t*) {},
      .list_mechanisms = [](pn_transport_t* transport) { return engine_of(transport).mechanisms_.c_str(); },
      .init_server =
          [](pn_transport_t* transport) {
            pnx_sasl_set_desired_state(transport, SASL_POSTED_MECHANISMS);
            return true;
          },
      .init_client = [](pn_transport_t*) { return false; },
      .prepare_write = [](pn_transport_t*) {},
      .process_init = on_sasl_init,
      .process_response = [](pn_transport_t*, const pn_bytes_t*) {},
      .process_mechanisms = [](pn_transport_t*, const char*) { return false; },
      .process_challenge = [](pn_transport_t*, const pn_bytes_t*) {},
      .process_outcome = [](pn_transport_t*, const pn_bytes_t*) {},
      .can_encrypt = [](pn_transport_t*) { return false; }};
  pn_transport_t* transport = pn_transport();
  pn_transport_set_server(transport);
  pn_transport_set_max_frame(transport, frame_bytes);
  pn_transport_set_channel_max(transport, limits::sessions - 1);
  pn_sasl(transport);
  pnx_sasl_set_implementation(transport, &sasl, this);
  if (pn_connection_driver_init(&driver_, nullptr, transport) != 0) throw std::bad_alloc();
}

void Engine::on_sasl_init(pn_transport_t* transport, const char* mechanism, const pn_bytes_t* response) {
  const std::string name = or_empty(mechanism);
  // Whom to act as, who it is, and the password.
  const std::vector<std::string> plain = split(view(*response), '\0');
  if (name == "PLAIN" && plain.size() == 3) engine_of(transport).login = Login{plain[1], plain[2]};
  if (engine_of(transport).login || name == "ANONYMOUS" || name == "EXTERNAL") {
    pnx_sasl_set_succeeded(transport, "", nullptr);
  } else {
    pnx_sasl_set_failed(transport);
  }
  pnx_sasl_set_desired_state(transport, SASL_POSTED_OUTCOME);
}

void Engine::receive(std::string_view bytes) {
  input_ += bytes;
  if (!greeted_ && !std::string_view("AMQP").starts_with(std::string_view(input_).substr(0, 4)))
    throw Error(Reason::usage, "the client does not speak AMQP 1.0");
  greeted_ = greeted_ || input_.size() >= 4;
  const std::string_view unchecked = std::string_view(input_).substr(checked_);
  const std::size_t whole = check_frames(unchecked);
  flow_answers_.note_input(unchecked.substr(0, whole));
  checked_ += whole;
}

bool Engine::digest() {
  std::size_t passed = 0;
  while (passed < checked_) {
    const ssize_t taken = pn_transport_push(transport(), input_.data() + passed, checked_ - passed);
    if (taken == 0) break;
    passed = taken < 0 ? checked_ : passed + taken;
  }
  input_.erase(0, passed);
  if (input_.empty()) input_.shrink_to_fit();
  checked_ -= passed;
  return passed > 0;
}

void Engine::fail(const Refusal& refusal, const char* condition) {
  input_.clear();
  checked_ = 0;
  failed_ = true;
  set_condition(pn_transport_condition(transport()), refusal, condition);
  pn_transport_close_tail(transport());
}

std::string Engine::take_output() {
  std::string output;
  for (ssize_t size = 0; (size = pn_transport_pending(transport())) > 0;) {
    output.append(pn_transport_head(transport()), size);
    pn_transport_pop(transport(), size);
  }
  if (!has_ended() && (pn_connection_state(connection()) & PN_LOCAL_CLOSED) == 0)
    flow_answers_.complete_output(output);
  // A client whose first bytes were refused is told which protocol this is.
  if (output.empty() && !has_spoken_ && has_ended()) output.assign("AMQP\3\1\0\0", 8);
  has_spoken_ = has_spoken_ || !output.empty();
  return output;
}

}  // namespace tpmon::gateway
