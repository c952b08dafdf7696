#include "dbq/queue/key_window.hpp"

#include <algorithm>
#include <utility>

namespace tpmon::dbq {
namespace {

constexpr std::size_t several = 16;

}  // namespace

std::vector<Seq> Hand::seqs() const {
  std::vector<Seq> numbers(cards.size());
  std::ranges::transform(cards, numbers.begin(), &Card::seq);
  return numbers;
}

void KeyWindow::inherit(const std::string& key, Seq first_parked, const std::optional<Pause>& pause) {
  place(*keys_.emplace(key, Key{.floor = first_parked, .pause = pause}).first, false);
}

void KeyWindow::meet(const std::string& key, Seq seq) {
  const auto [entry, is_new] = keys_.try_emplace(key);
  Key& state = entry->second;
  if (state.floor) return divert(state, {seq, false});
  state.waiting.push_back({seq, false});
  ++size_;
  if (state.waiting.size() >= several) crowded_.insert(&*entry);
  if (is_new) ready_.push_back(&*entry);
}

// A commit that arrives late lowers the floor.
void KeyWindow::divert(Key& key, const Met& message) {
  key.floor = std::min(key.floor.value_or(message.seq), message.seq);
  if (!message.parked) to_park_.push_back(message.seq);
}

void KeyWindow::divert_all(Key& key) {
  size_ -= key.waiting.size();
  for (const Met& message : std::exchange(key.waiting, {})) divert(key, message);
}

void KeyWindow::place(Entry& entry, bool at_front) {
  Key& key = entry.second;
  if (key.pause) divert_all(key);
  if (key.waiting.empty()) crowded_.erase(&entry);
  if (!key.waiting.empty()) {
    ready_.insert(at_front ? ready_.begin() : ready_.end(), &entry);
  } else if (!key.floor) {
    keys_.erase(keys_.find(entry.first));
  } else if (!key.pause) {
    to_load_.push_back(&entry);
  } else if (key.pause->kind == Pause::Kind::held) {
    ++held_;
  } else {
    paused(key.pause->kind).emplace(key.pause->until, &entry);
  }
}

Hand KeyWindow::deal(std::size_t most, std::size_t lanes, const std::set<Seq>& alone) {
  Hand hand;
  const auto runs_alone = [&](const Met& message) { return alone.contains(message.seq); };
  const std::size_t share = (ready_.size() + lanes - 1) / lanes;
  while (hand.keys.size() < share && hand.cards.size() < most) {
    auto& [name, key] = *ready_.front();
    const bool is_single = runs_alone(key.waiting.front());
    // A key that can fill a batch may be a slow one, so others do not wait for it.
    if (!hand.cards.empty() && (is_single || key.waiting.size() >= most)) break;
    const auto room = static_cast<std::ptrdiff_t>(std::min(most - hand.cards.size(), key.waiting.size()));
    const auto end = is_single ? key.waiting.begin() + 1
                               : std::find_if(key.waiting.begin(), key.waiting.begin() + room, runs_alone);
    for (auto message = key.waiting.begin(); message != end; ++message, --size_)
      hand.cards.push_back({message->seq, message->parked, static_cast<std::uint32_t>(hand.keys.size())});
    key.waiting.erase(key.waiting.begin(), end);
    key.out = true;
    hand.keys.push_back(name);
    ready_.pop_front();
    if (is_single) break;
  }
  std::ranges::sort(hand.cards, {}, &Hand::Card::seq);
  return hand;
}

void KeyWindow::pause(const std::string& key, const Pause& pause) {
  keys_.at(key).pause = pause;
}

void KeyWindow::give_back(const Hand& hand) {
  std::vector<std::vector<Met>> unserved(hand.keys.size());
  for (const Hand::Card& card : hand.cards) unserved[card.key].push_back({card.seq, card.parked});
  size_ += hand.cards.size();
  // Backwards, so that the keys which keep their places also keep their order.
  for (std::size_t i = hand.keys.size(); i-- > 0;) {
    Entry& entry = *keys_.find(hand.keys[i]);
    Key& key = entry.second;
    key.waiting.insert(key.waiting.begin(), unserved[i].begin(), unserved[i].end());
    key.out = false;
    // The release may be newer than the pause. If it is not, the next deal finds that out.
    if (std::exchange(key.released, false)) key.pause.reset();
    // The first key has had its turn.
    place(entry, i > 0 && !unserved[i].empty());
  }
}

void KeyWindow::release(const std::string& key) {
  const auto entry = keys_.find(key);
  if (entry == keys_.end()) return;
  Key& state = entry->second;
  state.released = state.out;
  if (state.out || !state.pause) return;
  if (state.pause->kind == Pause::Kind::held) {
    --held_;
  } else {
    paused(state.pause->kind).erase({state.pause->until, &*entry});
  }
  state.pause.reset();
  place(*entry, false);
}

void KeyWindow::make_room(bool of_all) {
  for (Entry* entry : crowded_) {
    if (entry->second.out && (of_all || entry->second.waiting.size() > deepest_)) divert_all(entry->second);
  }
}

std::size_t KeyWindow::end_pauses(Pause::Kind kind, Clock::time_point now, std::size_t most) {
  Paused& keys = paused(kind);
  std::size_t ended = 0;
  for (; ended < most && !keys.empty() && keys.begin()->first <= now; ++ended) {
    Entry& entry = *keys.extract(keys.begin()).value().second;
    entry.second.pause.reset();
    place(entry, false);
  }
  return ended;
}

Chores KeyWindow::take_chores(std::size_t most_keys) {
  Chores chores{std::exchange(to_park_, {})};
  for (; !to_load_.empty() && chores.keys.size() < most_keys; to_load_.pop_front()) {
    chores.keys.push_back(to_load_.front()->first);
    chores.floors.push_back(to_load_.front()->second.floor.value_or(0));
  }
  return chores;
}

void KeyWindow::load(const std::string& key, const std::vector<Seq>& seqs, bool more) {
  Entry& entry = *keys_.find(key);
  for (const Seq seq : seqs) entry.second.waiting.push_back({seq, true});
  size_ += seqs.size();
  entry.second.floor = more ? std::optional(seqs.back() + 1) : std::nullopt;
  place(entry, false);
}

std::optional<Clock::time_point> KeyWindow::next_end(Pause::Kind kind) const {
  const Paused& keys = kind == Pause::Kind::asked ? asked_ : obstructed_;
  return keys.empty() ? std::nullopt : std::optional(keys.begin()->first);
}

}  // namespace tpmon::dbq
