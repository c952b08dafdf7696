#include "dbq/queue/reader.hpp"

#include <fmt/core.h>

#include <deque>
#include <random>
#include <set>

#include "dbq/queue/upkeep.hpp"
#include "tests/support/system.hpp"

namespace tpmon::test {
namespace {

class Reading : public System {
 protected:
  void SetUp() override {
    define("groups: {G: {access: user, queues: [A]}}");
    source = {dbq::QueueId{1}, "A", std::stol(sql("SELECT revision FROM dbq_store.queue WHERE id = 1"))};
  }

  // One transaction.
  std::string take(int most = 100, std::optional<int> read_ahead = std::nullopt) {
    EXPECT_EQ(reader.read(most), dbq::ReadState::ready);
    std::string bodies;
    for (const dbq::Message& message : reader.messages()) bodies += message.body;
    reader.commit(reader.messages().size(), read_ahead);
    return bodies;
  }

  // The pages of the message table and its key that one read touches.
  int pages_for_a_read() {
    const auto count = [&] {
      return std::stoi(pipeline.connection()
                           .query("SELECT pg_stat_get_xact_blocks_fetched('dbq_store.message'::regclass)"
                                  " + pg_stat_get_xact_blocks_fetched('dbq_store.message_pkey'::regclass)")
                           .text());
    };
    // Counts are not reset inside a transaction, and the reader's BEGIN joins this one.
    pipeline.connection().script("SET client_min_messages = error; BEGIN");
    const int before = count();
    reader.read(1);
    const int pages = count() - before;
    reader.roll_back();
    return pages;
  }

  dbq::Connection upkeep{database};
  dbq::Pipeline pipeline{dbq::Connection(database)};
  dbq::Source source;
  std::optional<dbq::ScanFloor> floor;
  dbq::QueueReader reader{pipeline, source, floor};
};

TEST_F(Reading, Step1_APutHasItsXidBeforeItDrawsANumber) {
  Session holder(database);
  Session writer(database);
  holder("BEGIN; ALTER SEQUENCE dbq_store.seq_1 CACHE 1");
  writer.begin("SELECT dbq.put('A', 'x')");
  ASSERT_TRUE(blocked());
  EXPECT_EQ(sql("SELECT backend_xid IS NOT NULL FROM pg_stat_activity WHERE wait_event_type = 'Lock'"), "t");
}

TEST_F(Reading, Step2_AnEmptyReadStillLearnsOfAnOpenPut) {
  Session writer(database);
  writer("BEGIN; SELECT dbq.put('A', 'late')");
  EXPECT_EQ(take(), "");
  EXPECT_EQ(floor->ranges(), (std::vector<dbq::Range>{{1, 1}, {2, dbq::no_end}}));
}

TEST_F(Reading, Step2_PlansMadeOnAnEmptyAnalysedTable_StillReadFewPagesWhenItIsLarge) {
  sql("VACUUM ANALYZE dbq_store.message");
  for (int i = 0; i < 10; ++i) take();
  sql("SELECT dbq.put_many('A', array_fill(repeat('x', 200), ARRAY[50000]))");
  EXPECT_LE(pages_for_a_read(), 10);
}

TEST_F(Reading, UnderAHeldSnapshot_AReadDoesNotWalkWhatWasConsumed) {
  sql("SELECT dbq.put_many('A', array_fill(repeat('x', 200), ARRAY[20001]))");
  Session report(database);
  report("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
  for (int i = 0; i < 20; ++i) take(1000);
  EXPECT_LE(pages_for_a_read(), 10);
  floor.reset();
  EXPECT_GT(pages_for_a_read(), 100) << "with no floor and no census, the dead rows are there to be walked";
  floor.reset();
  dbq::take_census(upkeep, source.id);
  EXPECT_LE(pages_for_a_read(), 10);
}

TEST_F(Reading, APutThatCommitsLongAfterLaterOnes_ComesBeforeWhatIsPutAfterIt) {
  Session writer(database);
  writer("BEGIN; SELECT dbq.put('A', 'late')");
  for (int i = 0; i < 200; ++i) {
    put("A", "x");
    ASSERT_EQ(take(), "x");
  }
  writer("COMMIT");
  put("A", "-next");
  EXPECT_EQ(take(), "late-next");
}

TEST_F(Reading, RolledBackPuts_AreForgottenOnceTheirWritersHaveEnded) {
  sql("BEGIN; SELECT dbq.put('A', 'never'); ROLLBACK");
  put("A", "x");
  EXPECT_EQ(take(), "x");
  EXPECT_TRUE(eventually([&] { return take().empty() && !floor->has_gaps(); }));
}

TEST_F(Reading, Step8_ACommitThatFails_LeavesItsMessagesToBeReadAgain) {
  sql("CREATE TABLE once (n int UNIQUE DEFERRABLE INITIALLY DEFERRED)");
  put("A", "a b");
  reader.read(1);
  pipeline.queue("INSERT INTO once VALUES (1), (1)", {}, {});
  EXPECT_THROW(reader.commit(1, 1), dbq::StatementError);
  reader.roll_back();
  EXPECT_EQ(take(), "ab");
}

TEST_F(Reading, AMessageDeletedBehindTheReader_FailsItsTransactionBeforeTheCommit) {
  for (const char* bodies : {"a", "a b"}) {
    put("A", bodies);
    reader.read(10);
    pipeline.queue("INSERT INTO effect (body) VALUES ('done')", {}, {});
    sql("DELETE FROM dbq_store.message WHERE body = 'a'");
    EXPECT_THROW(reader.commit(reader.messages().size()), dbq::StatementError);
    reader.roll_back();
  }
  EXPECT_EQ(effects(), "");
}

TEST_F(Reading, WhileOneReaderHasTheQueue_AnotherGetsNothing) {
  put("A", "a b");
  reader.read(1);
  dbq::Pipeline second{dbq::Connection(database)};
  std::optional<dbq::ScanFloor> second_floor;
  EXPECT_EQ(dbq::QueueReader(second, source, second_floor).read(1), dbq::ReadState::taken);
}

TEST_F(Reading, AStopWhileMessagesAreFetchedAhead_HoldsFromTheNextTransaction) {
  put("A", "a b c d e f g h");
  EXPECT_EQ(take(1, 1), "a");
  EXPECT_EQ(reader.read(1), dbq::ReadState::ready);
  sql("SELECT dbq_store.stop_queue('A', 'test', true, 'test', NULL)");
  sql("SELECT dbq_store.announce()");
  reader.commit(1, 1);
  EXPECT_EQ(reader.read(1), dbq::ReadState::outdated);
}

TEST_F(Reading, LargeMessages_ComeAFewAtATime) {
  sql("SELECT dbq.put_many('A', array_fill(repeat('x', 8388608), ARRAY[3]))");
  EXPECT_EQ(take().size(), 2 * dbq::longest_body_bytes);
  EXPECT_EQ(take().size(), dbq::longest_body_bytes);
}

TEST_F(Reading, SmallMessagesAroundALargeOne_KeepTheirOrder_AndBatchesGrowBack) {
  put("A", "a b");
  sql("SELECT dbq.put('A', repeat('L', 8388608))");
  sql("SELECT dbq.put_many('A', array_fill('s'::text, ARRAY[503]))");
  EXPECT_EQ(take(1000), "ab");
  EXPECT_TRUE(take(1000) == std::string(dbq::longest_body_bytes, 'L') + "s");
  EXPECT_EQ(take(1000), "ss");
  EXPECT_EQ(take(1000), std::string(500, 's'));
}

// Writers that commit, roll back and linger, a reader that does the same, and censuses, in a seeded order.
class RandomHistory : public Reading, public testing::WithParamInterface<int> {
 protected:
  struct Writer {
    explicit Writer(const std::string& address) : session(address) {}
    Session session;
    std::vector<int> open;
  };

  bool chance(int percent) { return static_cast<int>(random() % 100) < percent; }

  void write_step(Writer& writer, int linger_percent) {
    if (writer.open.empty() || chance(30)) {
      writer.session(fmt::format("{} SELECT dbq.put('A', '{}')", writer.open.empty() ? "BEGIN;" : "", ++puts));
      must_follow[puts] = waiting;
      must_follow[puts].insert(writer.open.begin(), writer.open.end());
      writer.open.push_back(puts);
    } else if (!chance(linger_percent)) {
      const bool commit = chance(75);
      writer.session(commit ? "COMMIT" : "ROLLBACK");
      if (commit) waiting.insert(writer.open.begin(), writer.open.end());
      writer.open.clear();
    }
  }

  void read_step() {
    const int most = 1 + static_cast<int>(random() % 4);
    ASSERT_EQ(reader.read(most), dbq::ReadState::ready);
    if (chance(10)) return reader.roll_back();
    const auto messages =
        reader.messages().first(chance(80) ? reader.messages().size() : reader.messages().size() / 2);
    for (const dbq::Message& message : messages) {
      const int number = std::stoi(std::string(message.body));
      ASSERT_EQ(waiting.erase(number), 1U) << number << " was rolled back, or delivered twice";
      for (const int earlier : must_follow[number])
        ASSERT_FALSE(waiting.contains(earlier)) << number << " passed " << earlier;
    }
    reader.commit(messages.size(), chance(70) ? std::optional(most) : std::nullopt);
  }

  std::mt19937 random{static_cast<unsigned>(GetParam())};
  int puts = 0;
  std::set<int> waiting;
  std::map<int, std::set<int>> must_follow;
};

TEST_P(RandomHistory, EachCommittedPutIsDeliveredOnceInOrderAndTheDepthIsExact) {
  std::deque<Writer> writers;
  for (int i = 0; i < 5; ++i) writers.emplace_back(database);
  for (int step = 0; step < 3000 && !HasFailure(); ++step) {
    const std::size_t who = random() % writers.size();
    write_step(writers[who], who == 0 ? 97 : 20);
    if (chance(step % 600 < 300 ? 15 : 50)) read_step();
    if (chance(5)) dbq::take_census(upkeep, source.id);
    if (chance(10)) {
      ASSERT_EQ(sql("SELECT dbq_store.depth(1)"), std::to_string(waiting.size())) << "at step " << step;
    }
    if (chance(1)) {
      reader.roll_back();
      floor.reset();
    }
  }
  for (int i = 0; i < 3000 && !waiting.empty() && !HasFailure(); ++i) read_step();
  EXPECT_THAT(waiting, testing::IsEmpty());

  writers.clear();
  reader.roll_back();
  EXPECT_TRUE(becomes("SELECT dbq_store.take_census(1); SELECT drawn - gone FROM dbq_store.newest_census(1)", "0"));
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomHistory, testing::Range(1, 5));

}  // namespace
}  // namespace tpmon::test
