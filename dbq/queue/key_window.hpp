#pragma once

// What a dispatcher knows of a queue that is ordered by key: the numbers that it has met and not yet dealt, by key,
// and the keys whose messages are parked. It is pure bookkeeping. dbq/README.md has the argument.

#include <cstdint>
#include <deque>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/clock.hpp"
#include "dbq/pg/ids.hpp"

namespace tpmon::dbq {

// The messages that one transaction may serve. No other has any of its keys until it is given back.
struct Hand {
  struct Card {
    Seq seq = 0;
    bool parked = false;
    std::uint32_t key = 0;  // Its place in `keys`.
  };
  std::vector<Card> cards;  // Ascending. Its holder erases those that have left the queue.
  std::vector<std::string> keys;

  [[nodiscard]] std::vector<Seq> seqs() const;
};

// Why a key is not to be dealt.
struct Pause {
  enum class Kind {
    held,
    asked,       // A back-off, or a retry that the service asked for.
    obstructed,  // Something that waiting may never end, such as a full queue.
  };
  Kind kind = Kind::held;
  Clock::time_point until;
};

// What the dispatcher must have the database do.
struct Chores {
  std::vector<Seq> to_park;
  // Then, for each of these keys, fetch the parked numbers from its floor on.
  std::vector<std::string> keys;
  std::vector<Seq> floors;
};

class KeyWindow {
 public:
  // A key with more than `deepest` messages here is parked when others might use the room.
  explicit KeyWindow(std::size_t deepest) : deepest_(deepest) {}
  KeyWindow(const KeyWindow&) = delete;
  KeyWindow& operator=(const KeyWindow&) = delete;

  // For a new dispatcher: the key has parked messages from this number on.
  void inherit(const std::string& key, Seq first_parked, const std::optional<Pause>& pause);
  // The forward reader has come to a message.
  void meet(const std::string& key, Seq seq);

  // Up to `most` messages, of no more keys than the share of one among `lanes`. One that is in `alone` gets a hand
  // to itself. Empty if no key is ready.
  Hand deal(std::size_t most, std::size_t lanes, const std::set<Seq>& alone);
  // For a key that is out. It takes effect when the key is given back.
  void pause(const std::string& key, const Pause& pause);
  void give_back(const Hand& hand);
  void release(const std::string& key);
  // For a key that is out: its failures in a row that were not counted.
  int& uncharged(const std::string& key) { return keys_.at(key).uncharged; }

  // Parks what waits behind keys that are out: of the deep ones, or with `of_all` of each that has several.
  void make_room(bool of_all);
  // Ends up to `most` of the pauses of one kind whose time has come. Returns how many.
  std::size_t end_pauses(Pause::Kind kind, Clock::time_point now, std::size_t most);
  Chores take_chores(std::size_t most_keys);
  // The answer for one key of the chores. With `more`, it has other parked messages.
  void load(const std::string& key, const std::vector<Seq>& seqs, bool more);

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::size_t keys() const { return keys_.size(); }
  [[nodiscard]] std::size_t held() const { return held_; }
  [[nodiscard]] std::size_t obstructed() const { return obstructed_.size(); }
  [[nodiscard]] bool has_ready() const { return !ready_.empty(); }
  [[nodiscard]] bool has_chores() const { return !to_park_.empty() || !to_load_.empty(); }
  [[nodiscard]] std::optional<Clock::time_point> next_end(Pause::Kind kind) const;

 private:
  struct Met {
    Seq seq;
    bool parked;
  };
  // A key is out, paused, ready or waiting for a load. One that is none of these has no entry.
  struct Key {
    std::vector<Met> waiting;
    // While it has one, its later messages are parked or about to be, and none of them is below it.
    std::optional<Seq> floor;
    std::optional<Pause> pause;
    int uncharged = 0;
    bool out = false;
    bool released = false;  // While it was out.
  };
  using Entry = std::pair<const std::string, Key>;
  using Paused = std::set<std::pair<Clock::time_point, Entry*>>;

  void divert(Key& key, const Met& message);
  void divert_all(Key& key);
  void place(Entry& entry, bool at_front);
  Paused& paused(Pause::Kind kind) { return kind == Pause::Kind::asked ? asked_ : obstructed_; }

  const std::size_t deepest_;
  std::unordered_map<std::string, Key> keys_;
  std::deque<Entry*> ready_;
  std::deque<Entry*> to_load_;
  std::vector<Seq> to_park_;
  std::set<Entry*> crowded_;  // Those that have had several messages waiting.
  Paused asked_;
  Paused obstructed_;
  std::size_t size_ = 0;
  std::size_t held_ = 0;
};

}  // namespace tpmon::dbq
