#pragma once

// The thread that reads queues for all the receivers, on two connections. Nothing that it does waits for a lock.
//
// The loop's thread calls it and is called back, always in the order of the calls.

#include <map>
#include <mutex>

#include "base/bell.hpp"
#include "dbq/queue/wakeups.hpp"
#include "monitor/gateway/store/feed.hpp"
#include "monitor/worker/duty.hpp"

namespace tpmon::gateway {

class FeedThread final : public Feeds {
 public:
  FeedThread(net::Loop& loop, worker::Home home, std::string application)
      : loop_(loop), home_(std::move(home)), application_(std::move(application)) {}

  // Its thread. It connects when first needed, and returns only by throwing.
  [[noreturn]] void run();

  FeedId open_feed(const Demand& demand, std::function<void(const Answer&)> answered) override;
  void ask(FeedId feed, const Request& request) override;
  void settled(FeedId feed, dbq::Seq seq, bool is_gone) override;
  void close_feed(FeedId feed) override;
  // Calls back once everything asked for so far has been done, and queues with nothing out are free.
  void then(net::Task done);

  // How long it has waited for the database with nothing moving, and how long it may.
  static constexpr std::chrono::seconds patience{30};
  [[nodiscard]] Clock::duration silence() const;

 private:
  struct Supply {
    std::unique_ptr<Feed> feed;
    std::function<void(const Answer&)> answered;
  };

  void submit(net::Task job);
  void connect();
  void do_jobs();
  void read_feeds();
  void release(Holding& holding);
  void listen();
  void sweep();
  void wake(dbq::QueueId queue);

  net::Loop& loop_;
  const worker::Home home_;
  const std::string application_;

  mutable std::mutex mutex_;
  std::vector<net::Task> jobs_;
  std::shared_ptr<dbq::SocketWatch> watch_;
  Bell bell_;
  std::uint64_t feeds_made_ = 0;

  // The rest is its own thread's.
  std::optional<dbq::Pipeline> pipeline_;
  std::optional<dbq::Connection> listener_;
  std::optional<dbq::Wakeups> wakeups_;
  std::map<dbq::QueueId, Holding> holdings_;
  std::map<FeedId, Supply> feeds_;
  std::size_t reservations_ = 0;
  std::vector<net::Task> callbacks_;
  Clock::time_point sweep_due_ = Clock::time_point::max();
};

}  // namespace tpmon::gateway
