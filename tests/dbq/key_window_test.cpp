// The dispatcher's bookkeeping, alone.

#include "dbq/queue/key_window.hpp"

#include <gtest/gtest.h>

#include <map>
#include <random>

namespace tpmon::dbq {
namespace {

// Each letter is a message of that key, numbered from 1.
void meet_all(KeyWindow& window, const std::string& letters) {
  for (Seq seq = 0; const char letter : letters) window.meet({letter}, ++seq);
}

TEST(KeyWindow, DealsWholeKeysInTurn_AndSharesThemAmongTheLanes) {
  struct Row {
    std::string met;
    std::size_t most;
    std::size_t lanes;
    std::set<Seq> alone;
    std::string hands;
  };
  const std::vector<Row> rows{{"abab", 1, 4, {}, "1 2 "},    {"abac", 9, 1, {}, "1234 "},
                              {"abcd", 9, 2, {}, "12 3 4 "}, {"abbb", 3, 1, {}, "1 234 "},
                              {"aaab", 2, 1, {}, "12 4 "},   {"abc", 9, 1, {2}, "1 2 3 "},
                              {"aaab", 9, 1, {2}, "14 "},    {"aab", 9, 1, {1}, "1 3 "}};
  for (const Row& row : rows) {
    KeyWindow window(100);
    meet_all(window, row.met);
    std::string hands;
    for (; window.has_ready(); hands += ' ') {
      for (const Seq seq : window.deal(row.most, row.lanes, row.alone).seqs()) hands += std::to_string(seq);
    }
    EXPECT_EQ(hands, row.hands) << row.met;
  }
}

TEST(KeyWindow, AReleaseWhileAKeyIsOut_OutranksTheHoldThatComesBackWithIt) {
  KeyWindow window(100);
  meet_all(window, "a");
  const Hand hand = window.deal(1, 1, {});
  window.pause("a", {Pause::Kind::held});
  window.release("a");
  window.give_back(hand);
  EXPECT_TRUE(window.has_ready());
}

// A window with a model of the database's parked messages, under random events.
class Simulation {
 public:
  explicit Simulation(unsigned seed) : dice_(seed) {}

  void run() {
    for (int step = 0; step < 3000; ++step) act();
    for (int rounds = 0; !unserved_.empty() && rounds < 100'000; ++rounds) {
      while (!out_.empty()) finish(out_.back().cards.size());
      for (const char key : std::string("abcde")) window_.release({key});
      refill();
      deal();
    }
    EXPECT_TRUE(unserved_.empty());
    while (!out_.empty()) finish(0);
    refill();
    EXPECT_EQ(window_.keys() + window_.size() + window_.held(), 0);
  }

 private:
  std::string any_key() { return {"aaaaabcde"[dice_() % 9]}; }

  void act() {
    switch (dice_() % 8) {
      case 0: return deal();
      case 1: return out_.empty() ? void() : finish(dice_() % (out_.back().cards.size() + 1));
      case 2: return refill();
      case 3: return dice_() % 4 == 0 ? window_.release(any_key()) : window_.make_room(dice_() % 2 == 0);
      case 4: return std::ranges::shuffle(out_, dice_), void();
      default:
        const std::string key = key_of_[++last_] = any_key();
        unserved_[key].insert(last_);
        window_.meet(key, last_);
    }
  }

  void deal() {
    if (!window_.has_ready()) return;
    const Hand hand = window_.deal(1 + dice_() % 6, 2, {});
    for (const Hand& other : out_) EXPECT_EQ(std::ranges::find_first_of(hand.keys, other.keys), hand.keys.end());
    out_.push_back(hand);
  }

  void finish(std::size_t served) {
    Hand hand = out_.back();
    out_.pop_back();
    for (; served > 0; --served, hand.cards.erase(hand.cards.begin())) {
      const Seq seq = hand.cards.front().seq;
      std::set<Seq>& line = unserved_[key_of_[seq]];
      ASSERT_EQ(seq, line.empty() ? 0 : *line.begin());
      line.erase(seq);
      if (line.empty()) unserved_.erase(key_of_[seq]);
      parked_[key_of_[seq]].erase(seq);
    }
    if (!hand.cards.empty() && dice_() % 3 == 0)
      window_.pause(hand.keys[hand.cards.front().key], {static_cast<Pause::Kind>(dice_() % 3), {}});
    window_.give_back(hand);
  }

  void refill() {
    window_.end_pauses(Pause::Kind::asked, Clock::now(), 2);
    window_.end_pauses(Pause::Kind::obstructed, Clock::now(), 2);
    const Chores chores = window_.take_chores(5);
    for (const Seq seq : chores.to_park) EXPECT_TRUE(parked_[key_of_[seq]].insert(seq).second);
    for (std::size_t i = 0; i < chores.keys.size(); ++i) {
      const std::set<Seq>& parked = parked_[chores.keys[i]];
      std::vector<Seq> seqs(parked.lower_bound(chores.floors[i]), parked.end());
      seqs.resize(std::min<std::size_t>(seqs.size(), 4));
      window_.load(chores.keys[i], seqs, seqs.size() == 4);
    }
  }

  std::mt19937 dice_;
  KeyWindow window_{20};
  Seq last_ = 0;
  std::map<Seq, std::string> key_of_;
  std::map<std::string, std::set<Seq>> unserved_;
  std::map<std::string, std::set<Seq>> parked_;
  std::vector<Hand> out_;
};

TEST(KeyWindow, ServesEachMessageOnceAndInItsKeysOrder_AndParksItAtMostOnce) {
  for (unsigned seed = 0; seed < 100 && !HasFailure(); ++seed) Simulation(seed).run();
}

}  // namespace
}  // namespace tpmon::dbq
