// The parts of multicast that need no network. interop/test_multicast.py has the rest.

#include <gmock/gmock.h>

#include <fstream>
#include <random>

#include "services/client/multicast/sequencer.hpp"
#include "services/client/multicast/topic_filter.hpp"

namespace tpmon::multicast {
namespace {

TEST(MulticastFilter, AgreesWithTheDatabase) {
  std::ifstream table(SOURCE_DIR "/tests/interop/filters.txt");
  table.ignore(1000, '\n');
  int rows = 0;
  for (std::string filter, topic, verdict; table >> filter >> topic >> verdict; ++rows)
    EXPECT_EQ(fits(filter, topic), verdict == "yes") << filter << " " << topic;
  EXPECT_GT(rows, 30);
}

TEST(MulticastFrames, AnyThatIsCutShortOrImpossible_IsNone) {
  const std::string frame = encode(Frame{UINT64_MAX, 2, Age(3), "body"});
  const auto messages_in = [](std::string_view bytes) {
    std::string all;
    while (const auto each = take_frame(bytes)) all += std::string(each->message) + ";";
    return all;
  };
  EXPECT_EQ(messages_in(frame + frame), "body;body;");
  for (std::size_t size = 0; size < frame.size(); ++size) EXPECT_EQ(messages_in(frame.substr(0, size)), "");
  EXPECT_EQ(messages_in(encode(Frame{1, UINT64_MAX, Age(0), ""})), "");
  EXPECT_FALSE(decode_beat(frame));
  EXPECT_TRUE(decode_beat(encode(Beat{1, 5, 4, Age(0)})));
  EXPECT_FALSE(decode_beat(encode(Beat{1, 6, 4, Age(0)})));
}

// Message n is sent at age n.
class Sequence : public testing::Test {
 protected:
  void arrive(std::initializer_list<int> numbers) {
    for (const int n : numbers) sequencer.take(Frame{1, static_cast<std::uint64_t>(n), Age(n), std::to_string(n)});
  }
  void beat(int oldest, int last, int listening) {
    sequencer.take(Beat{1, static_cast<std::uint64_t>(oldest), static_cast<std::uint64_t>(last), Age(last)},
                   Age(listening));
    sequencer.give_up_before(oldest);
  }

  std::string seen;
  Audience audience{[this](std::string_view message) { seen += std::string(message) + " "; },
                    [this](std::uint64_t count) { seen += "-" + std::to_string(count) + " "; }};
  Sequencer sequencer{audience};
};

TEST_F(Sequence, FromANewPublisher_EveryMessageIsOwed) {
  arrive({4, 2, 2});
  EXPECT_EQ(seen, "");
  beat(2, 6, 100);
  EXPECT_EQ(seen, "-1 2 ");
  arrive({3, 2});
  sequencer.give_up();
  arrive({5, 7});
  EXPECT_EQ(seen, "-1 2 3 4 -2 7 ");
}

TEST_F(Sequence, ALateJoiner_IsOwedNothingFromBefore) {
  beat(10, 20, 2);
  arrive({17, 18, 20, 22});
  beat(22, 22, 4);
  EXPECT_EQ(seen, "18 -1 20 -1 22 ");
}

TEST_F(Sequence, WithHistory_ItGetsWhatIsLeftOfThat) {
  audience.wants_history = true;
  beat(10, 13, 0);
  arrive({13, 12});
  beat(12, 13, 1);
  EXPECT_EQ(seen, "12 13 ");
}

TEST(MulticastSequencer, UnderAnyLossAndDisorder_EachMessageIsHeardInItsPlaceOrCounted) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 dice(seed);
    std::uint64_t accounted = 0;
    const Audience audience{
        [&](std::string_view message) { EXPECT_EQ(message, std::to_string(++accounted)) << seed; },
        [&](std::uint64_t count) { accounted += count; }};
    Sequencer sequencer(audience);
    for (std::uint64_t last = 20; last <= 300; ++last) {
      const std::uint64_t number = last - dice() % 20;
      sequencer.take(Frame{1, number, Age(number), std::to_string(number)});
      if (last % 25 == 0) sequencer.take(Beat{1, 1, last, Age(last)}, Age(1000));
      if (last % 25 == 0) sequencer.give_up_before(last - dice() % 20);
    }
    sequencer.give_up();
    EXPECT_EQ(accounted, 300) << seed;
    EXPECT_EQ(sequencer.bytes_held(), 0) << seed;
  }
}

}  // namespace
}  // namespace tpmon::multicast
