#pragma once

// Shares one queue's messages in turn among its receivers that have one selector. It asks its feed only for what
// they have room for, and keeps none: what they cannot take when it arrives goes back.

#include <deque>
#include <map>

#include "monitor/gateway/store/feed.hpp"
#include "monitor/gateway/store/work.hpp"

namespace tpmon::gateway {

class Distributor;

class Consumer {
 public:
  // How many messages it has asked for, and whether it can be sent one now.
  [[nodiscard]] virtual int credit() const = 0;
  [[nodiscard]] virtual bool has_room() const = 0;
  // Whether it wants to hear that there is nothing more.
  [[nodiscard]] virtual bool drains(const Distributor& distributor) const = 0;

  // It must settle the parcel in the end.
  virtual void deliver(const std::shared_ptr<Distributor>& from, const Parcel& parcel) = 0;
  virtual void dry(const Distributor& distributor) = 0;
  virtual void cut_off(const Refusal& refusal) = 0;

 protected:
  ~Consumer() = default;
};

// It lasts as long as a consumer or a settlement has it.
class Distributor : public std::enable_shared_from_this<Distributor> {
 public:
  Distributor(Feeds& feeds, Demand demand) : feeds_(feeds), demand_(std::move(demand)) {}
  Distributor(const Distributor&) = delete;
  Distributor& operator=(const Distributor&) = delete;
  ~Distributor();

  void add(Consumer& consumer);
  void remove(Consumer& consumer);
  // After any change to a consumer's credit or room. With `afresh`, no earlier read may prove the queue empty.
  void pump(bool afresh = false);

  [[nodiscard]] Settlement settlement(dbq::Seq seq, Settlement::Kind kind, std::string error = {}) {
    return {shared_from_this(), queue().id, seq, kind, std::move(error)};
  }
  // Once the message's outcome is committed, or needs no commit.
  void settled(dbq::Seq seq, bool is_gone);
  [[nodiscard]] const dbq::OpenQueue& queue() const { return demand_.queue; }
  [[nodiscard]] bool has_consumers() const { return !consumers_.empty(); }

 private:
  void take(const Answer& answer);
  bool hand_out(const Parcel& parcel);

  Feeds& feeds_;
  const Demand demand_;
  FeedId feed_{};
  std::deque<Consumer*> consumers_;  // The next in turn is first.

  std::uint64_t ticket_ = 0;
  std::uint64_t overtaken_ = 0;  // Answers up to this ticket may have passed messages that have since gone back.
  bool asked_ = false;
};

// The distributors that take, one to a queue and a selector. A browser has one of its own.
class Distributors {
 public:
  std::shared_ptr<Distributor> find(Feeds& feeds, const Demand& demand);
  [[nodiscard]] bool has_receivers(dbq::QueueId queue) const;

 private:
  std::map<std::pair<dbq::QueueId, std::string>, std::weak_ptr<Distributor>> takers_;
};

}  // namespace tpmon::gateway
