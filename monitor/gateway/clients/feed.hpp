#pragma once

// The database's side of a distributor: it reads one queue, and remembers what is out with receivers.
//
// A message that is out stays on its queue, and the scan floor has passed it. One that comes back is read again by
// its number, so the database still decides whether it exists. The reservation keeps other takers off meanwhile.

#include <set>

#include "monitor/gateway/clients/committer.hpp"
#include "monitor/gateway/clients/key_lines.hpp"
#include "monitor/net/network.hpp"

namespace tpmon::gateway {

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
  virtual FeedId open_feed(const dbq::OpenQueue& queue, bool browsing,
                           std::function<void(const Answer&)> answered) = 0;
  virtual void ask(FeedId feed, const Request& request) = 0;
  virtual void commit(Work work) = 0;
  // Whatever is still out goes back uncounted.
  virtual void close_feed(FeedId feed) = 0;

 protected:
  ~Feeds() = default;
};

class Feed {
 public:
  Feed(dbq::QueueId queue, std::string name, bool browsing)
      : source_{.id = queue, .name = std::move(name), .browsing = browsing} {}

  void ask(const Request& request);
  void settled(const Settlement& settlement);
  // Has it look again, if it is waiting for a message.
  void wake() { due_ = std::min(due_, Clock::now()); }

  [[nodiscard]] Clock::time_point due() const { return request_ ? due_ : Clock::time_point::max(); }
  // Nothing if the request goes on waiting.
  std::optional<Answer> read(dbq::Pipeline& pipeline, bool may_reserve);
  // Gives up the reservation if nothing is out, or `anyway`.
  void release(dbq::Pipeline& pipeline, bool anyway);

  [[nodiscard]] dbq::QueueId queue() const { return source_.id; }
  [[nodiscard]] bool browsing() const { return source_.browsing; }
  [[nodiscard]] bool reserved() const { return reserved_; }
  // Whether only a put can give it more.
  [[nodiscard]] bool waits_for_a_put() const { return request_ && due_ == Clock::time_point::max(); }
  [[nodiscard]] std::optional<dbq::Seq> clear_through() const {
    return floor_ ? floor_->clear_through() : std::nullopt;
  }
  // Whether it has read any message since this was last asked.
  bool take_worked() { return std::exchange(worked_, false); }

 private:
  enum class Step { again, found, empty, busy };
  Step step_or_refuse(dbq::Pipeline& pipeline, Answer& answer);
  Step step(dbq::Pipeline& pipeline, std::vector<Parcel>& parcels);

  bool admits(const dbq::Message& message);
  void note_gone(dbq::Seq seq);

  dbq::Source source_;
  std::optional<dbq::SourceState> state_;
  std::optional<dbq::ScanFloor> floor_;
  std::set<dbq::Seq> returned_;
  KeyLines lines_;
  int look_ahead_ = 0;  // How many more to read than are asked for, while keys that are out fill each read.
  std::size_t out_ = 0;
  std::size_t usual_bytes_ = 1;
  bool reserved_ = false;
  bool worked_ = false;
  std::optional<Request> request_;
  Clock::time_point due_;
};

}  // namespace tpmon::gateway
