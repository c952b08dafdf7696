#include "monitor/worker/key_dispatcher.hpp"

#include <algorithm>
#include <utility>

#include "monitor/worker/rules.hpp"

namespace tpmon::worker {

struct Tenure {
  Tenure(std::string its_token, std::size_t deepest) : token(std::move(its_token)), window(deepest) {}

  const std::string token;
  dbq::KeyWindow window;
  // These belong to the lane that is refilling.
  std::optional<dbq::ScanFloor> floor;
  std::optional<dbq::RefillRequest> unsent;
  // An earlier dispatcher may have left a message unparked while it parked later ones of its key. So no parked
  // message is dealt until the forward read has passed them all.
  dbq::Seq must_pass = 0;

  bool taken_over = false;
  bool at_tail = false;
  std::optional<dbq::Seq> clear_through;
  Clock::time_point refilled_at;
};

namespace {

using namespace std::chrono_literals;
using dbq::Pause;

// A read meets this many messages, or a batch if that is more. A key may have as many in the window, times
// `deep_reads`.
constexpr int usual_read = 1'024;
constexpr std::size_t deep_reads = 2;
constexpr std::size_t window_reads = 16;
constexpr std::size_t most_keys_loaded = 256;
// While keys are ready, it still looks this often for others, so that a long drain keeps none waiting.
constexpr auto refill_interval = 20ms;
// After this many retries of obstructed keys have failed in a row, only a few are tried at a time.
constexpr int failures_before_probing = 256;
constexpr std::size_t keys_per_probe = 8;
constexpr auto probe_interval = 100ms;
// After deadlocks, one more transaction runs at once for each such time without one. The time doubles if that was
// too soon.
constexpr auto shortest_calm = 10s;
constexpr auto longest_calm = 10min;
// A transaction that has run this long does not count against that limit, so a slow key holds up no other even
// then.
constexpr auto slow_transaction = 2s;

TurnEnd rest_until(Clock::time_point time) {
  return {TurnEnd::Next::rest, std::chrono::ceil<std::chrono::milliseconds>(time - Clock::now())};
}

}  // namespace

KeyDispatcher::KeyDispatcher(int lanes, int batch)
    : lanes_(lanes), batch_(batch), most_out_(lanes), calm_needed_(shortest_calm) {}

const std::string& KeyDispatcher::token_of(const Deal& deal) {
  return deal.tenure->token;
}

KeyDispatcher::Offer KeyDispatcher::deal(dbq::Pipeline& pipeline, const dbq::Source& source, int most,
                                         std::uint64_t progress) {
  std::unique_lock lock(mutex_);
  if (auto offer = hindrance()) return std::move(*offer);
  const auto has_ready = [&] { return tenure_ && tenure_->taken_over && tenure_->window.has_ready(); };
  if (!has_ready() || needs_refill()) {
    const bool must_wait = !has_ready();
    lock.unlock();
    std::unique_lock refilling(refilling_, std::defer_lock);
    must_wait ? refilling.lock() : void(refilling.try_lock());
    lock.lock();
    if (refilling && (!has_ready() || needs_refill())) {
      lock.unlock();
      if (const auto end = refill_or_drop(pipeline, source)) return {.end = *end};
      lock.lock();
    }
    // Only a lane that has just read may say that there is nothing.
    if (!has_ready()) return refilling && tenure_ ? nothing_ready(progress) : Offer{};
    if (auto offer = hindrance()) return std::move(*offer);
  }
  Deal deal{tenure_, tenure_->window.deal(most, most_out_, alone_), *out_since_.insert(Clock::now())};
  const bool has_more = tenure_->window.has_ready() || tenure_->window.has_chores();
  return {std::move(deal), has_more || !watched_};
}

std::optional<KeyDispatcher::Offer> KeyDispatcher::hindrance() {
  const Clock::time_point now = Clock::now();
  if (now < paused_until_) return Offer{.end = rest_until(paused_until_), .blocked = pause_is_blocked_};
  if (most_out_ == lanes_) return std::nullopt;
  if (now - calm_since_ >= calm_needed_) {
    ++most_out_;
    calm_since_ = now;
  }
  const auto recent = out_since_.upper_bound(now - slow_transaction);
  if (std::distance(recent, out_since_.end()) < most_out_) return std::nullopt;
  return Offer{.end = rest_until(*recent + slow_transaction)};
}

bool KeyDispatcher::needs_refill() const {
  return std::cmp_less(tenure_->window.size(), std::max(usual_read, batch_)) &&
         Clock::now() - tenure_->refilled_at >= refill_interval;
}

bool KeyDispatcher::is_probing() const {
  return failed_retries_ >= failures_before_probing;
}

// What a failed refill took from the window would otherwise be lost.
std::optional<TurnEnd> KeyDispatcher::refill_or_drop(dbq::Pipeline& pipeline, const dbq::Source& source) try {
  if (auto end = begin_tenure(pipeline, source)) return end;
  return refill(pipeline, source.id);
} catch (const Error&) {
  const std::lock_guard lock(mutex_);
  tenure_.reset();
  throw;
}

std::optional<TurnEnd> KeyDispatcher::begin_tenure(dbq::Pipeline& pipeline, const dbq::Source& source) {
  std::unique_lock lock(mutex_);
  std::shared_ptr<Tenure> tenure = tenure_;
  if (tenure && tenure->taken_over) return std::nullopt;
  lock.unlock();
  if (!tenure) {
    const auto token = dbq::fence_keys(pipeline, source);
    if (!token) return TurnEnd{TurnEnd::Next::rest, pause_when_taken};
    tenure = std::make_shared<Tenure>(*token, deep_reads * std::max(usual_read, batch_));
  }
  const auto takeover = dbq::take_over_keys(pipeline, source.id, tenure->window);
  lock.lock();
  tenure_ = tenure;
  if (!takeover) return TurnEnd{TurnEnd::Next::rest, pause_when_taken};
  tenure->floor.emplace(takeover->first_unparked - 1);
  tenure->must_pass = takeover->last_parked;
  tenure->taken_over = true;
  return std::nullopt;
}

dbq::RefillRequest KeyDispatcher::next_request(Tenure& tenure) {
  dbq::KeyWindow& window = tenure.window;
  const int read = std::max(usual_read, batch_);
  const std::size_t room = window_reads * read;
  // Parking costs a write, so it is done only when a lane would otherwise be idle.
  if (!window.has_ready()) window.make_room(window.size() >= room);
  const Clock::time_point now = Clock::now();
  window.end_pauses(Pause::Kind::asked, now, most_keys_loaded / 2);
  if (now >= probe_due_) {
    const std::size_t ended =
        window.end_pauses(Pause::Kind::obstructed, now, is_probing() ? keys_per_probe : most_keys_loaded / 2);
    if (ended > 0 && is_probing()) probe_due_ = now + probe_interval;
  }
  dbq::RefillRequest request{window.take_chores(tenure.must_pass > 0 ? 0 : most_keys_loaded)};
  request.most_each =
      std::max(batch_, read / static_cast<int>(std::max<std::size_t>(2, request.chores.keys.size())));
  const bool full = window.size() >= room || (window.keys() >= most_keys && tenure.must_pass == 0);
  request.most_met = full ? 0 : read;
  return request;
}

std::optional<TurnEnd> KeyDispatcher::refill(dbq::Pipeline& pipeline, dbq::QueueId queue) {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<Tenure> tenure = tenure_;
  if (!tenure || !tenure->floor) return TurnEnd{};
  dbq::RefillRequest request = tenure->unsent ? std::move(*tenure->unsent) : next_request(*tenure);
  tenure->unsent.reset();
  lock.unlock();
  const dbq::Refill refill = dbq::refill_keys(pipeline, queue, tenure->token, request, *tenure->floor);
  lock.lock();
  if (refill.standing == dbq::Standing::must_wait) {
    tenure->unsent = std::move(request);
    return TurnEnd{TurnEnd::Next::rest, pause_when_taken};
  }
  if (refill.standing == dbq::Standing::stale) {
    tenure_.reset();
    return TurnEnd{TurnEnd::Next::rest, pause_when_stale};
  }

  dbq::KeyWindow& window = tenure->window;
  for (std::size_t i = 0; i < refill.loaded.size(); ++i)
    window.load(request.chores.keys[i], refill.loaded[i], std::ssize(refill.loaded[i]) == request.most_each);
  for (const auto& [key, seq] : refill.met) window.meet(key, seq);
  for (const std::string& key : refill.released) window.release(key);
  if (refill.reached_tail || (!refill.met.empty() && refill.met.back().second >= tenure->must_pass))
    tenure->must_pass = 0;
  tenure->at_tail = refill.reached_tail || request.most_met == 0;
  tenure->clear_through = refill.reached_tail ? tenure->floor->clear_through() : std::nullopt;
  tenure->refilled_at = Clock::now();
  return std::nullopt;
}

KeyDispatcher::Offer KeyDispatcher::nothing_ready(std::uint64_t progress) {
  const dbq::KeyWindow& window = tenure_->window;
  if (!tenure_->at_tail || window.has_chores()) return {};
  const Clock::time_point now = Clock::now();
  const auto asked = window.next_end(Pause::Kind::asked);
  auto next = window.next_end(Pause::Kind::obstructed);
  if (next) next = std::max(*next, probe_due_);
  if (asked) next = std::min(next.value_or(*asked), *asked);
  if (next && *next <= now) return {};

  watched_ = true;
  Offer offer{.end = {.next = TurnEnd::Next::idle, .empty_through = tenure_->clear_through}};
  if (next) offer.end.delay = rest_until(*next).delay;
  if (window.keys() >= most_keys) offer.end.waits_for = dbq::WaitsFor::parked_keys;
  const std::size_t fruitless = fruitless_.first == progress ? fruitless_.second : 0;
  offer.blocked =
      out_since_.empty() && (!asked || *asked - now > longest_worth_waiting) &&
      fruitless >= std::min<std::size_t>(hopeless_after * window.obstructed(), 2 * failures_before_probing);
  return offer;
}

void KeyDispatcher::give_back(const Deal& deal) {
  const std::lock_guard lock(mutex_);
  out_since_.erase(out_since_.find(deal.dealt_at));
  deal.tenure->window.give_back(deal.hand);
}

void KeyDispatcher::note_turn() {
  const std::lock_guard lock(mutex_);
  watched_ = false;
}

void KeyDispatcher::end_tenure(const Deal& deal) {
  const std::lock_guard lock(mutex_);
  if (tenure_ == deal.tenure) tenure_.reset();
}

void KeyDispatcher::pause(const Deal& deal, const std::string& key, const dbq::Pause& pause) {
  const std::lock_guard lock(mutex_);
  deal.tenure->window.pause(key, pause);
  watched_ = false;
}

int KeyDispatcher::uncharged(const Deal& deal, const std::string& key) {
  const std::lock_guard lock(mutex_);
  return deal.tenure->window.uncharged(key);
}

void KeyDispatcher::set_uncharged(const Deal& deal, const std::string& key, int count) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(deal.tenure->window.uncharged(key), count) > 0 && count > 0)
    failed_retries_ = std::min(failed_retries_ + 1, failures_before_probing);
}

void KeyDispatcher::note_obstruction(int weight, std::uint64_t progress) {
  const std::lock_guard lock(mutex_);
  if (fruitless_.first != progress) fruitless_ = {progress, 0};
  fruitless_.second += weight;
}

void KeyDispatcher::note_taken(const Deal& deal, std::size_t count) {
  const std::lock_guard lock(mutex_);
  for (const dbq::Hand::Card& card : std::span(deal.hand.cards).first(count)) {
    alone_.erase(card.seq);
    if (std::exchange(deal.tenure->window.uncharged(deal.hand.keys[card.key]), 0) > 0) failed_retries_ = 0;
  }
}

std::size_t KeyDispatcher::held_keys() {
  const std::lock_guard lock(mutex_);
  return tenure_ && tenure_->taken_over ? tenure_->window.held() : SIZE_MAX;
}

void KeyDispatcher::pause_all(Clock::time_point until, bool blocked) {
  const std::lock_guard lock(mutex_);
  paused_until_ = std::max(paused_until_, until);
  pause_is_blocked_ = blocked;
}

void KeyDispatcher::note_deadlock() {
  const std::lock_guard lock(mutex_);
  const Clock::time_point now = Clock::now();
  const bool too_soon = now - calm_since_ < calm_needed_;
  calm_needed_ = too_soon ? std::min<Clock::duration>(2 * calm_needed_, longest_calm) : shortest_calm;
  calm_since_ = now;
  most_out_ = std::max(1, std::min(most_out_, static_cast<int>(out_since_.size())) / 2);
}

void KeyDispatcher::run_alone(dbq::Seq seq) {
  const std::lock_guard lock(mutex_);
  alone_.insert(seq);
}

void KeyDispatcher::keep_pending(LaneMemory::Pending pending) {
  const std::lock_guard lock(mutex_);
  const dbq::Seq seq = pending.seq;
  alone_.insert(seq);
  pending_.insert_or_assign(seq, std::move(pending));
}

std::optional<LaneMemory::Pending> KeyDispatcher::take_pending(dbq::Seq seq) {
  const std::lock_guard lock(mutex_);
  auto kept = pending_.extract(seq);
  return kept ? std::optional(std::move(kept.mapped())) : std::nullopt;
}

}  // namespace tpmon::worker
