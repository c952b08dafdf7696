#pragma once

// The thread that does all the clients' work in the database, on two connections however many clients there are.
//
// The loop's thread calls it and is called back, always in the order of the calls. What arrives while it commits
// shares the next commit.

#include <atomic>
#include <map>
#include <mutex>
#include <variant>

#include "base/bell.hpp"
#include "dbq/queue/wakeups.hpp"
#include "monitor/gateway/clients/feed.hpp"
#include "monitor/worker/duty.hpp"

namespace tpmon::gateway {

class DatabaseThread final : public Feeds {
 public:
  DatabaseThread(net::Loop& loop, worker::Home home, std::string application)
      : loop_(loop), home_(std::move(home)), application_(std::move(application)) {}

  // Its thread. It connects when first needed, and returns only by throwing.
  [[noreturn]] void run();

  void commit(Work work) override { submit(std::move(work)); }
  // `done` is told what `work` threw, if anything.
  void call(std::function<void(dbq::Connection&)> work, std::function<void(const std::optional<Error>&)> done);
  // Calls back once everything asked for so far has been done.
  void then(net::Task done);

  FeedId open_feed(const dbq::OpenQueue& queue, bool browsing,
                   std::function<void(const Answer&)> answered) override;
  void ask(FeedId feed, const Request& request) override;
  void close_feed(FeedId feed) override;

  // How long it has waited for the database with nothing moving, and how long it may.
  static constexpr std::chrono::seconds patience{30};
  [[nodiscard]] Clock::duration silence() const;

 private:
  struct Step {
    net::Task task;
    bool follows_work = true;  // It waits for the commit of all work before it.
  };
  using Job = std::variant<Work, Step>;
  struct Supply {
    Feed feed;
    std::function<void(const Answer&)> answered;
  };

  void submit(Job job);
  void connect();
  void do_jobs();
  void commit_batch();
  void read_feeds();
  void listen();
  void sweep();
  void wake(dbq::QueueId queue);
  void hand_back();

  net::Loop& loop_;
  const worker::Home home_;
  const std::string application_;

  mutable std::mutex mutex_;
  std::vector<Job> jobs_;
  std::shared_ptr<dbq::SocketWatch> watch_;
  Bell bell_;
  std::uint64_t feeds_made_ = 0;

  // The rest is its own thread's.
  std::optional<dbq::Pipeline> pipeline_;
  std::optional<dbq::Connection> listener_;
  std::optional<dbq::Wakeups> wakeups_;
  std::vector<Work> batch_;
  std::vector<net::Task> callbacks_;
  std::map<FeedId, Supply> feeds_;
  std::map<dbq::QueueId, Feed*> takers_;
  Clock::time_point sweep_due_ = Clock::time_point::max();
};

}  // namespace tpmon::gateway
