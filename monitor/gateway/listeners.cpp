#include "monitor/gateway/listeners.hpp"

#include <nlohmann/json.hpp>

#include "base/log.hpp"
#include "base/text.hpp"
#include "monitor/gateway/clients/client.hpp"

namespace tpmon::gateway {

void Listeners::update() {
  constexpr int usual_port = 1414;
  std::set<Place> wanted;
  for (const mqsc::Object& object : gateway_.quiescing ? std::vector<mqsc::Object>{} : gateway_.config->listeners) {
    const bool is_channel = object.noun == "CHANNEL";
    const auto port = static_cast<int>(object.number("PORT"));
    wanted.insert({object.noun, object.name, object[is_channel ? "LOCLADDR" : "IPADDR"],
                   port == 0 ? usual_port : port, is_channel ? 0 : static_cast<int>(object.number("BACKLOG"))});
  }
  std::erase_if(ports_, [&](const auto& each) { return !wanted.contains(each.first); });
  for (const Place& place : wanted) open(place, ports_[place]);
}

void Listeners::open(const Place& place, Port& port) {
  if (!port.acceptors.empty() && gateway_.config->may_listen) return;
  const std::string what = lower_case(place.noun) + " " + place.name;
  try {
    if (!gateway_.config->may_listen) throw Error(Reason::refused, gateway_.config->keys_problem);
    port.acceptors = net::listen_on(gateway_.loop, place.address, place.port, place.backlog,
                                    [this, channel = place.noun == "CHANNEL" ? place.name : ""](
                                        net::Stream stream) { accept(std::move(stream), channel); });
    port.problem.clear();
    log(event::listening, "{} is listening on {} port {}", what, security::listening_addresses(place.address)[0],
        place.port);
  } catch (const Error& error) {
    port.acceptors.clear();
    if (std::exchange(port.problem, error.what()) != error.what())
      log(event::cannot_listen, "{} is not listening: {}; trying again", what, error.what());
  }
}

// A blocked address is hung up on before a byte of it is read.
void Listeners::accept(net::Stream stream, const std::string& channel) {
  const security::Applicant applicant{"", security::Address::parse(stream.peer())};
  const security::Verdict verdict = security::screen(*gateway_.config->policy, applicant.address);
  gateway_.refusals.record(*gateway_.config->policy, applicant, verdict);
  if (verdict.admitted())
    return std::make_shared<Client>(gateway_, std::move(stream), applicant.address, channel)->start();
  ++gateway_.shared.connections_blocked;
}

Json Listeners::report() const {
  Json all = Json::array();
  for (const auto& [place, port] : ports_) {
    all.push_back({{"noun", place.noun},
                   {"name", place.name},
                   {"address", place.address.empty() ? "localhost" : place.address},
                   {"port", place.port},
                   {"problem", port.problem}});
  }
  return all;
}

}  // namespace tpmon::gateway
