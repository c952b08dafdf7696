#pragma once

// The link on which a client declares and discharges transactions. Those still open when it ends roll back.

#include <set>

#include "monitor/gateway/clients/put_link.hpp"

namespace tpmon::gateway {

class Coordinator final : public IncomingLink {
 public:
  using IncomingLink::IncomingLink;
  void attach() override;

 private:
  void on_message(pn_delivery_t* delivery, std::string_view bytes, const std::optional<Refusal>& too_long) override;
  void on_end(const Ending& ending) override;
  void declare(pn_delivery_t* delivery);
  void discharge(pn_delivery_t* delivery, const std::string& id, bool fail);

  std::set<std::string> open_;
};

}  // namespace tpmon::gateway
