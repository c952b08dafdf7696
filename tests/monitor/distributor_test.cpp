// Which receiver the gateway gives each message to. The database's side is played by the test.

#include "monitor/gateway/clients/distributor.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>

namespace tpmon::test {
namespace {

class NotedFeeds final : public gateway::Feeds {
 public:
  gateway::FeedId open_feed(const gateway::Demand& /*demand*/,
                            std::function<void(const gateway::Answer&)> answered) override {
    answered_ = std::move(answered);
    return gateway::FeedId{++opened};
  }
  void ask(gateway::FeedId /*feed*/, const gateway::Request& request) override { asked.push_back(request.most); }
  void settled(gateway::FeedId /*feed*/, dbq::Seq seq, bool is_gone) override {
    EXPECT_FALSE(is_gone);
    released += std::to_string(seq);
  }
  void close_feed(gateway::FeedId /*feed*/) override { ++closed; }

  // Requests are numbered from 1.
  void answer(std::uint64_t request, const std::vector<dbq::Seq>& seqs) {
    gateway::Answer answer{request};
    for (const dbq::Seq seq : seqs) answer.parcels.push_back({seq});
    answered_(answer);
  }
  void refuse(const std::string& why) { answered_({.ticket = asked.size(), .refusal = Refusal{.text = why}}); }

  std::vector<int> asked;
  std::string released;
  std::uint64_t opened = 0;
  std::uint64_t closed = 0;

 private:
  std::function<void(const gateway::Answer&)> answered_;
};

struct Appetite {
  int credit = 0;
  bool has_room = true;
  bool drains = false;
};

class NotedConsumer final : public gateway::Consumer {
 public:
  explicit NotedConsumer(Appetite its_appetite) : appetite(its_appetite) {}

  [[nodiscard]] int credit() const override { return appetite.credit; }
  [[nodiscard]] bool has_room() const override { return appetite.has_room; }
  [[nodiscard]] bool drains(const gateway::Distributor& /*distributor*/) const override { return appetite.drains; }
  void deliver(const std::shared_ptr<gateway::Distributor>& /*from*/, const gateway::Parcel& parcel) override {
    --appetite.credit;
    heard += std::to_string(parcel.seq);
  }
  void dry(const gateway::Distributor& /*distributor*/) override { heard += "dry"; }
  void cut_off(const Refusal& refusal) override { heard += refusal.text; }

  Appetite appetite;
  std::string heard;
};

// The first request has been made.
struct SharedQueue {
  explicit SharedQueue(const std::vector<Appetite>& appetites) {
    for (const Appetite appetite : appetites) distributor->add(consumers.emplace_back(appetite));
    distributor->pump();
  }
  [[nodiscard]] std::string heard() const {
    std::vector<std::string> each(consumers.size());
    std::ranges::transform(consumers, each.begin(), &NotedConsumer::heard);
    return fmt::format("{}", fmt::join(each, "|"));
  }

  NotedFeeds feeds;
  std::deque<NotedConsumer> consumers;
  std::shared_ptr<gateway::Distributor> distributor =
      std::make_shared<gateway::Distributor>(feeds, gateway::Demand{});
};

TEST(DistributorTables, ItAsksOnce_ForWhatTheReceiversHaveRoomFor) {
  const std::vector<std::pair<std::vector<Appetite>, std::vector<int>>> rows{
      {{{2}, {3}}, {5}}, {{{2}, {3, false}}, {2}}, {{{0}, {3, false}}, {}}, {{{900}, {900}}, {1'000}}};
  for (const auto& [appetites, asked] : rows) {
    SharedQueue queue(appetites);
    queue.distributor->pump();
    EXPECT_EQ(queue.feeds.asked, asked);
  }
}

TEST(DistributorTables, MessagesGoRound_AndWhatNobodyCanTakeGoesBack) {
  const std::vector<std::tuple<std::vector<Appetite>, std::vector<dbq::Seq>, std::string, std::string>> rows{
      {{{9}, {9}}, {1, 2, 3, 4, 5}, "135|24", ""}, {{{1}, {9}}, {1, 2, 3}, "1|23", ""},
      {{{9, false}, {9}}, {1, 2}, "|12", ""},      {{{1}, {1}}, {1, 2, 3, 4}, "1|2", "34"},
      {{{1, true, true}, {1}}, {}, "dry|", ""},    {{{2, true, true}}, {1}, "1", ""}};
  for (const auto& [appetites, arrived, heard, released] : rows) {
    SharedQueue queue(appetites);
    queue.feeds.answer(1, arrived);
    EXPECT_EQ(queue.heard(), heard);
    EXPECT_EQ(queue.feeds.released, released) << heard;
  }
}

TEST(DistributorTables, AnAnswerThatPassedAReleasedMessage_GoesBackToo_AndProvesNothing) {
  const std::vector<std::pair<std::vector<dbq::Seq>, std::string>> rows{{{3}, "23"}, {{}, "2"}};
  for (const auto& [second_answer, released] : rows) {
    SharedQueue queue({Appetite{1, true, true}});
    queue.distributor->pump(true);
    queue.feeds.answer(1, {1, 2});
    queue.consumers[0].appetite.credit = 5;
    queue.feeds.answer(2, second_answer);
    EXPECT_EQ(queue.feeds.released, released);
    queue.feeds.answer(3, {2, 3});
    EXPECT_EQ(queue.heard(), "123");
  }
}

TEST(DistributorTables, OnlyTheLatestRequest_CanShowThatTheQueueIsEmpty) {
  SharedQueue queue({Appetite{1, true, true}});
  queue.distributor->pump(true);
  queue.feeds.answer(1, {});
  EXPECT_EQ(queue.heard(), "");
  queue.feeds.answer(2, {});
  EXPECT_EQ(queue.heard(), "dry");
}

TEST(DistributorTables, ARefusal_ReachesEveryReceiverThatIsStillThere) {
  SharedQueue queue({{1}, {0}, {1}});
  queue.distributor->remove(queue.consumers[2]);
  queue.feeds.refuse("gone");
  EXPECT_EQ(queue.heard(), "gone|gone|");
}

TEST(DistributorTables, TakersWithOneSelectorShareAFeed_AndABrowserHasItsOwn) {
  const std::vector<std::pair<gateway::Demand, unsigned>> rows{
      {{}, 1}, {{.browsing = true}, 2}, {{.selector = selector::parse("a")}, 2}};
  for (const auto& [second, feeds_used] : rows) {
    NotedFeeds feeds;
    gateway::Distributors distributors;
    NotedConsumer consumer({});
    {
      const auto first = distributors.find(feeds, {});
      first->add(consumer);
      distributors.find(feeds, second)->add(consumer);
    }
    EXPECT_EQ(feeds.opened, feeds_used);
    EXPECT_EQ(feeds.closed, feeds_used);
  }
}

TEST(KeyLines, AKeyHasOneMessageOut_AndItsNextFollowsInOrder) {
  gateway::KeyLines lines;
  const std::vector<std::tuple<std::string, dbq::Seq, bool>> arrivals{
      {"a", 1, true}, {"a", 2, false}, {"b", 3, true}, {"a", 4, false}, {"a", 1, true}};
  for (const auto& [key, seq, goes_out] : arrivals) EXPECT_EQ(lines.admit(key, seq), goes_out) << seq;
  const std::vector<std::pair<dbq::Seq, std::optional<dbq::Seq>>> departures{
      {3, std::nullopt}, {9, std::nullopt}, {1, 2}, {2, 4}, {4, std::nullopt}};
  for (const auto& [seq, next] : departures) EXPECT_EQ(lines.leave(seq), next) << seq;
  EXPECT_FALSE(lines.has_line("a"));
}

}  // namespace
}  // namespace tpmon::test
