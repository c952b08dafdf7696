#pragma once

// A link on which a client receives from a queue or a group's queues, or browses them, or subscribes.

#include <unordered_map>

#include "monitor/gateway/clients/link.hpp"
#include "monitor/gateway/clients/source.hpp"
#include "monitor/gateway/clients/transfers.hpp"

namespace tpmon::gateway {

class GetLink final : public Link, private Consumer {
 public:
  using Link::Link;

  void attach() override;
  void on_delivery(pn_delivery_t* delivery) override;
  void on_flow() override;
  void on_written() override;
  bool send_more() override { return transfers_.send_more(); }
  void on_close() override;
  void review() override;
  void report(Json& links) const override;

 private:
  [[nodiscard]] int credit() const override;
  [[nodiscard]] bool has_room() const override;
  [[nodiscard]] bool drains(const Distributor& distributor) const override {
    return !awaits_own_outcomes() && undrained_.contains(&distributor);
  }
  void deliver(const std::shared_ptr<Distributor>& from, const Parcel& parcel) override;
  void dry(const Distributor& distributor) override;
  void cut_off(const Refusal& refusal) override { refuse(refusal); }
  void on_end(const Ending& ending) override;

  [[nodiscard]] const char* access() const { return browsing_ ? "browse" : "get"; }
  void subscribe(const Filters& filters);
  void look_up();
  void open_subscription();
  [[nodiscard]] std::optional<Refusal> check_queue(const dbq::OpenQueue& queue, bool selects) const;
  void start(const Queues& queues, const selector::Selector& selector);
  void on_sent(pn_delivery_t* delivery, Held held);
  void settle(Settlement settlement, pn_delivery_t* to_confirm = nullptr);
  [[nodiscard]] bool awaits_own_outcomes() const;
  void pump(bool afresh = false);
  void finish_drain();

  bool browsing_ = false;
  dbq::Subscriber subscriber_;
  bool only_looked_up_ = false;     // It found its subscription by name, and has asked for no message.
  bool is_subscriber_ = false;      // The gateway counts it among its subscription's.
  mutable bool was_stuck_ = false;  // A distributor was told that it had no room.
  std::vector<std::shared_ptr<Distributor>> distributors_;
  std::set<const Distributor*> undrained_;
  std::unordered_map<pn_delivery_t*, Held> unsettled_;
  int outcomes_uncommitted_ = 0;
  int returns_uncommitted_ = 0;  // Those of them that put a message back.
  bool drain_owed_ = false;
  Transfers transfers_{client_, native_,
                       [this](pn_delivery_t* delivery, Held held) { on_sent(delivery, std::move(held)); }};
};

}  // namespace tpmon::gateway
