#pragma once

// The database's side of a distributor: it reads one queue, and remembers what is out with receivers.
//
// A message that is out stays on its queue, and the scan floor has passed it. One that comes back is read again by
// its number, so the database still decides whether it exists. The reservation keeps other takers off meanwhile.
// A feed with a selector has the database choose the numbers, and reads those in the same way.

#include <set>
#include <unordered_map>

#include "base/amqp/mq_reason.hpp"
#include "dbq/mq/channel_calls.hpp"
#include "monitor/gateway/store/key_lines.hpp"
#include "monitor/net/network.hpp"

namespace tpmon::gateway {

enum class FeedId : std::uint64_t {};

// What a feed reads.
struct Demand {
  dbq::OpenQueue queue;
  bool browsing = false;
  selector::Selector selector;
};

struct Parcel {
  dbq::Seq seq = 0;
  std::size_t body_bytes = 0;
  std::string encoded;
  std::int64_t id = 0;
  int rollbacks = 0;
};

struct Request {
  std::uint64_t ticket = 0;
  int most = 0;
  bool at_once = false;  // Otherwise the answer waits until there is a message.
};

struct Answer {
  std::uint64_t ticket = 0;
  std::vector<Parcel> parcels;
  std::optional<Refusal> refusal;  // The queue can no longer be read.
};

// What a distributor asks of whoever reads the feeds. Answers come in the order of the calls.
class Feeds {
 public:
  virtual FeedId open_feed(const Demand& demand, std::function<void(const Answer&)> answered) = 0;
  virtual void ask(FeedId feed, const Request& request) = 0;
  // Once the outcome is committed. Unless the message is gone, it is read again.
  virtual void settled(FeedId feed, dbq::Seq seq, bool is_gone) = 0;
  // Whatever is still out goes back uncounted.
  virtual void close_feed(FeedId feed) = 0;

 protected:
  ~Feeds() = default;
};

Refusal selection_by_key(const std::string& queue);

class Feed;

// What the feeds that take from one queue share. There is one for each selector.
struct Holding {
  explicit Holding(dbq::QueueId its_queue) : queue(its_queue) {}

  void wake() const;
  [[nodiscard]] bool waits_for_a_put() const;
  // The least of those of the feeds that wait.
  [[nodiscard]] std::optional<dbq::Seq> clear_through() const;

  const dbq::QueueId queue;
  std::vector<Feed*> feeds;
  std::unordered_map<dbq::Seq, const Feed*> out;
  bool is_reserved = false;
};

class Feed {
 public:
  // A browser has no holding.
  Feed(const Demand& demand, Holding* holding);
  Feed(const Feed&) = delete;
  Feed& operator=(const Feed&) = delete;
  ~Feed();

  void ask(const Request& request);
  void settled(dbq::Seq seq, bool is_gone);
  // Has it look again, if it is waiting for a message.
  void wake() { due_ = std::min(due_, Clock::now()); }

  [[nodiscard]] Clock::time_point due() const { return request_ ? due_ : Clock::time_point::max(); }
  // Nothing if the request goes on waiting.
  std::optional<Answer> read(dbq::Pipeline& pipeline, bool may_reserve);

  [[nodiscard]] Holding* holding() const { return holding_; }
  // Whether only a put can give it more.
  [[nodiscard]] bool waits_for_a_put() const { return request_ && due_ == Clock::time_point::max(); }
  [[nodiscard]] std::optional<dbq::Seq> clear_through() const;
  // Whether it has read any message since this was last asked.
  bool take_worked() { return std::exchange(worked_, false); }

 private:
  enum class Step { again, found, empty, busy };
  [[nodiscard]] std::optional<Refusal> obstacle() const;
  Step step_or_refuse(dbq::Pipeline& pipeline, Answer& answer, bool may_reserve);
  Step choose(dbq::Pipeline& pipeline);
  bool reserve(dbq::Pipeline& pipeline, bool may_reserve);
  Step step(dbq::Pipeline& pipeline, std::vector<Parcel>& parcels);

  bool admits(const dbq::Message& message);
  void note_gone(dbq::Seq seq);
  void note_back(dbq::Seq seq, const Feed* from);

  dbq::Source source_;
  Holding* const holding_;
  std::optional<dbq::SourceState> state_;
  std::optional<dbq::ScanFloor> floor_;
  std::optional<dbq::Selection> selection_;
  std::set<dbq::Seq> wanted_;  // To be read by their numbers, ahead of any others.
  KeyLines lines_;
  int look_ahead_ = 0;  // How many more to read than are asked for, while messages that cannot go fill each read.
  std::size_t usual_bytes_ = 1;
  bool worked_ = false;
  std::optional<Request> request_;
  Clock::time_point due_;
};

}  // namespace tpmon::gateway
