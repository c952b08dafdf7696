#pragma once

// The link on which a client learns how to multicast a topic, and reports its counts. It ends with 2041 once that
// has changed, and the client attaches another.

#include "definitions/mqsc/kinds.hpp"
#include "monitor/gateway/clients/put_link.hpp"

namespace tpmon::gateway {

class MulticastControlLink final : public IncomingLink {
 public:
  using IncomingLink::IncomingLink;
  static bool is_wanted(pn_link_t* native);

  void attach() override;
  void review() override;
  void report(Json& links) const override;

 private:
  void on_message(pn_delivery_t* delivery, std::string_view bytes, const std::optional<Refusal>& too_long) override;
  void on_end(const Ending& ending) override;
  [[nodiscard]] std::function<void(dbq::Connection&)> asking(const std::shared_ptr<mqsc::Attributes>& terms) const;
  void raise_event(const char* reason);

  bool publishes_ = false;
  mqsc::Attributes terms_;
  std::int64_t messages_ = 0;
  std::int64_t lost_ = 0;
};

}  // namespace tpmon::gateway
