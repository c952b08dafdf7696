#pragma once

// A link on which a client receives from a queue or a group's queues, or browses them, or subscribes.

#include <unordered_map>

#include "dbq/mq/topics.hpp"
#include "monitor/gateway/clients/distributor.hpp"
#include "monitor/gateway/clients/link.hpp"

namespace tpmon::gateway {

class GetLink final : public Link, private Consumer {
 public:
  using Link::Link;
  ~GetLink() override;

  void attach() override;
  void on_delivery(pn_delivery_t* delivery) override;
  void on_flow() override;
  void on_written() override;
  void on_close() override;
  void review() override;
  void report(Json& links) const override;

 private:
  struct Unsettled {
    std::shared_ptr<Distributor> from;
    dbq::Seq seq = 0;
  };

  [[nodiscard]] int credit() const override;
  [[nodiscard]] bool has_room() const override;
  [[nodiscard]] bool drains(const Distributor& distributor) const override {
    return undrained_.contains(&distributor);
  }
  void deliver(const std::shared_ptr<Distributor>& from, const Parcel& parcel) override;
  void dry(const Distributor& distributor) override;
  void cut_off(const Refusal& refusal) override { refuse(refusal); }
  void on_end(const std::optional<std::string>& fault) override;

  [[nodiscard]] const char* access() const { return browsing_ ? "browse" : "get"; }
  void subscribe(pn_terminus_t* source);
  void start(const Queues& queues);
  void pump(bool afresh = false);
  void finish_drain();

  bool browsing_ = false;
  dbq::Subscriber subscriber_;
  mutable bool was_stuck_ = false;  // A distributor was told that it had no room.
  std::vector<std::shared_ptr<Distributor>> distributors_;
  std::set<const Distributor*> undrained_;
  std::unordered_map<pn_delivery_t*, Unsettled> unsettled_;
  std::uint64_t tags_ = 0;
  bool drain_owed_ = false;
  // The sizes of the deliveries that Proton still has. Its own count of bytes is wrong once a link has been freed.
  std::deque<std::size_t> unsent_;
  std::size_t bytes_unsent_ = 0;
};

}  // namespace tpmon::gateway
