#pragma once

// Shares one queue's messages among its receivers, in turn. It asks the database thread only for what they have
// room for, and keeps none: what they cannot take when it arrives goes back.

#include <deque>
#include <map>

#include "monitor/gateway/clients/feed.hpp"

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

// It lasts as long as a consumer or an open transaction has it.
class Distributor : public std::enable_shared_from_this<Distributor> {
 public:
  Distributor(Feeds& feeds, dbq::OpenQueue queue, bool browsing)
      : feeds_(feeds), queue_(std::move(queue)), browsing_(browsing) {}
  Distributor(const Distributor&) = delete;
  Distributor& operator=(const Distributor&) = delete;
  ~Distributor();

  void add(Consumer& consumer);
  void remove(Consumer& consumer);
  // After any change to a consumer's credit or room. With `afresh`, no earlier read may prove the queue empty.
  void pump(bool afresh = false);

  [[nodiscard]] Settlement settlement(dbq::Seq seq, Settlement::Kind kind, std::string error = {}) const {
    return {feed_, queue_.id, seq, kind, std::move(error)};
  }
  [[nodiscard]] const dbq::OpenQueue& queue() const { return queue_; }
  [[nodiscard]] bool has_consumers() const { return !consumers_.empty(); }

 private:
  void take(const Answer& answer);
  bool hand_out(const Parcel& parcel);

  Feeds& feeds_;
  const dbq::OpenQueue queue_;
  const bool browsing_;
  FeedId feed_{};
  std::deque<Consumer*> consumers_;  // The next in turn is first.

  std::uint64_t ticket_ = 0;
  std::uint64_t overtaken_ = 0;  // Answers up to this ticket may have passed messages that have since gone back.
  bool asked_ = false;
};

// The distributors that take, one to a queue. A browser has one of its own.
class Distributors {
 public:
  std::shared_ptr<Distributor> find(Feeds& feeds, const dbq::OpenQueue& queue, bool browsing);

 private:
  std::map<dbq::QueueId, std::weak_ptr<Distributor>> by_queue_;
};

}  // namespace tpmon::gateway
