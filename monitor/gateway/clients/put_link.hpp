#pragma once

// The links on which a client sends.

#include "monitor/gateway/clients/link.hpp"

namespace tpmon::gateway {

// Gathers each message from its frames, within its credit and its length.
class IncomingLink : public Link {
 public:
  using Link::Link;
  void on_delivery(pn_delivery_t* delivery) override;

 protected:
  void start();
  void on_end(const Ending& ending) override;
  // It must answer in the end. `too_long` is set if the bytes were dropped.
  virtual void on_message(pn_delivery_t* delivery, std::string_view bytes,
                          const std::optional<Refusal>& too_long) = 0;
  // Settles the delivery and returns its credit. A sender that wants no answer is refused by losing the link.
  void answer(pn_delivery_t* delivery, const std::optional<Refusal>& refusal, std::uint64_t state = PN_ACCEPTED);

 private:
  bool gather(pn_delivery_t* delivery);
  void return_credit();

  std::string gathered_;
  std::size_t length_ = 0;
  int credit_owed_ = 0;
};

// Puts or publishes what it is sent on its address, or with none on each message's own.
class PutLink final : public IncomingLink {
 public:
  using IncomingLink::IncomingLink;
  void attach() override;
  void report(Json& links) const override;

 private:
  void on_message(pn_delivery_t* delivery, std::string_view bytes, const std::optional<Refusal>& too_long) override;
  void put(pn_delivery_t* delivery, dbq::Sent sent);

  std::vector<std::string> queues_;
  std::int64_t received_ = 0;
};

}  // namespace tpmon::gateway
