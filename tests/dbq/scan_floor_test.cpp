// The steps are those of dbq/README.md. Steps 1 and 2, which are SQL, are in reader_test.cpp.

#include "dbq/queue/scan_floor.hpp"

#include <gtest/gtest.h>

namespace tpmon::dbq {
namespace {

using Ranges = std::vector<Range>;

class Floor : public testing::Test {
 protected:
  [[nodiscard]] Scan scan(std::vector<Seq> found, Seq last_drawn, const char* snapshot,
                          bool cut_short = false) const {
    return {floor.ranges(), Snapshot::parse(snapshot), last_drawn, std::move(found), cut_short};
  }
  void consume(const Scan& read, Xid own_xid) { floor.commit(floor.plan(read, read.found.size()), own_xid); }

  ScanFloor floor;
};

TEST_F(Floor, Step3_SkippedNumbersAndThoseUpToTheLastDrawnBecomeGaps) {
  consume(scan({2, 3, 6}, 8, "10:10:"), 10);
  EXPECT_EQ(floor.ranges(), (Ranges{{1, 1}, {4, 5}, {7, 8}, {9, no_end}}));
}

TEST_F(Floor, Step3_AReadCutShortLeavesTheRestToTheTail) {
  consume(scan({2}, 8, "10:10:", true), 10);
  EXPECT_EQ(floor.ranges(), (Ranges{{1, 1}, {3, no_end}}));
}

TEST_F(Floor, Step3_MessagesReadButNotConsumedStayAboveTheFloor) {
  floor.commit(floor.plan(scan({1, 2, 3}, 3, "10:10:"), 1), 10);
  EXPECT_EQ(floor.ranges(), (Ranges{{2, no_end}}));
}

TEST_F(Floor, Step4_AWriterAboveTheSnapshotsXmaxIsStillWaitedFor) {
  // Xid 12 drew number 1. No later transaction has ended, so the snapshot does not list it.
  const Scan first = scan({2}, 2, "11:11:");
  EXPECT_TRUE(floor.plan(first, 1).needs_horizon());
  consume(first, 13);
  consume(scan({}, 2, "12:14:12"), 0);
  EXPECT_TRUE(floor.unpark(Snapshot::parse("14:14:")));
  EXPECT_EQ(floor.ranges(), (Ranges{{1, 1}, {3, no_end}}));
}

TEST_F(Floor, Step5_OnlyTheGapsBelowTheLastMessageOfAShortReadAreCovered) {
  consume(scan({2, 8, 10}, 10, "10:10:"), 10);
  consume(scan({5}, 10, "11:11:", true), 11);
  EXPECT_EQ(floor.ranges(), (Ranges{{6, 7}, {9, 9}, {11, no_end}}));
}

TEST_F(Floor, Step6_AGapIsKeptUntilASnapshotReachesItsHorizon) {
  consume(scan({2}, 2, "10:10:"), 20);
  consume(scan({}, 2, "15:15:"), 0);
  EXPECT_EQ(floor.ranges(), (Ranges{{1, 1}, {3, no_end}}));
}

TEST_F(Floor, Step6_AGapWithNoPossibleWriterIsForgotten) {
  consume(scan({2}, 2, "10:10:"), 20);
  consume(scan({}, 2, "21:30:21,25"), 0);
  EXPECT_FALSE(floor.has_gaps());
}

TEST_F(Floor, Step6_AGapWithAPossibleWriterIsParkedAndNotProbed) {
  consume(scan({2}, 2, "10:10:"), 20);
  consume(scan({}, 2, "15:30:15"), 0);
  EXPECT_TRUE(floor.has_gaps());
  EXPECT_EQ(floor.ranges(), (Ranges{{3, no_end}}));
}

TEST_F(Floor, Step7_TheEndOfAnyOneWriterUnparksItsGaps) {
  consume(scan({2}, 2, "10:10:"), 20);
  consume(scan({}, 2, "15:30:15,16"), 0);
  EXPECT_FALSE(floor.unpark(Snapshot::parse("15:40:15,16,33")));
  EXPECT_TRUE(floor.unpark(Snapshot::parse("15:40:15")));
  EXPECT_EQ(floor.ranges(), (Ranges{{1, 1}, {3, no_end}}));
}

TEST_F(Floor, Step8_NothingMovesBeforeTheCommit) {
  const auto advance = floor.plan(scan({1, 3}, 3, "10:10:"), 2);
  EXPECT_EQ(floor.ranges(), (Ranges{{1, no_end}}));
  EXPECT_EQ(floor.ranges(advance), (Ranges{{2, 2}, {4, no_end}}));
}

TEST_F(Floor, MoreGapsThanOneReadProbes_AreWorkedOffBeforeTheTail) {
  std::vector<Seq> evens;
  for (Seq seq = 2; seq <= 600; seq += 2) evens.push_back(seq);
  consume(scan(evens, 600, "10:10:"), 10);
  ASSERT_EQ(floor.ranges().size(), ScanFloor::most_probed);
  EXPECT_EQ(floor.ranges().back(), (Range{511, 511}));
  consume(scan({}, 700, "11:11:"), 0);
  EXPECT_EQ(floor.ranges().front(), (Range{513, 513}));
  EXPECT_EQ(floor.ranges().back(), (Range{601, no_end}));
}

}  // namespace
}  // namespace tpmon::dbq
