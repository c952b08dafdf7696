#include "monitor/gateway/store/feed.hpp"

#include <algorithm>

#include "monitor/gateway/limits.hpp"
#include "monitor/gateway/message.hpp"

namespace tpmon::gateway {

using std::chrono::milliseconds;

void Holding::wake() const {
  for (Feed* feed : feeds) feed->wake();
}

bool Holding::waits_for_a_put() const {
  return std::ranges::any_of(feeds, &Feed::waits_for_a_put);
}

std::optional<dbq::Seq> Holding::clear_through() const {
  std::optional<dbq::Seq> least = dbq::no_end;
  for (const Feed* feed : feeds) {
    if (feed->waits_for_a_put()) least = std::min(least, feed->clear_through());
  }
  return least;
}

Feed::Feed(const Demand& demand, Holding* holding)
    : source_{.id = demand.queue.id, .name = demand.queue.name, .browsing = demand.browsing}, holding_(holding) {
  if (!demand.selector.empty()) selection_.emplace(dbq::Selection{demand.selector});
  if (holding_ != nullptr) holding_->feeds.push_back(this);
}

Feed::~Feed() {
  if (holding_ == nullptr) return;
  std::erase(holding_->feeds, this);
  std::erase_if(holding_->out, [this](const auto& each) {
    if (each.second != this) return false;
    for (Feed* other : holding_->feeds) other->note_back(each.first, this);
    return true;
  });
}

void Feed::ask(const Request& request) {
  request_ = request;
  due_ = Clock::now();
}

void Feed::settled(dbq::Seq seq, bool is_gone) {
  if (holding_ == nullptr) return note_back(seq, this);
  holding_->out.erase(seq);
  if (is_gone) return note_gone(seq);
  for (Feed* feed : holding_->feeds) feed->note_back(seq, this);
}

void Feed::note_back(dbq::Seq seq, const Feed* from) {
  // A feed that is not being read must not collect them for ever. Starting afresh costs less than they did.
  constexpr std::size_t most_remembered = 100'000;
  if (!selection_ || from == this) {
    wanted_.insert(seq);
  } else if (selection_->returned.size() < most_remembered) {
    selection_->returned.push_back(seq);
  } else {
    selection_ = dbq::Selection{std::move(selection_->selector)};
  }
  wake();
}

void Feed::note_gone(dbq::Seq seq) {
  if (const auto next = lines_.leave(seq)) note_back(*next, this);
}

std::optional<dbq::Seq> Feed::clear_through() const {
  if (selection_) return selection_->clear_through;
  return floor_ ? floor_->clear_through() : std::nullopt;
}

bool Feed::admits(const dbq::Message& message) {
  if (message.expired || (holding_ != nullptr && holding_->out.contains(message.seq))) return false;
  if (message.key == nullptr || holding_ == nullptr) return true;
  // A line that formed before the ordering changed is still served in turn.
  return (!(state_ && state_->by_key) && !lines_.has_line(message.key)) || lines_.admit(message.key, message.seq);
}

Feed::Step Feed::choose(dbq::Pipeline& pipeline) {
  const std::vector<dbq::Seq> chosen = dbq::select_next(pipeline.connection(), source_.id, *selection_);
  wanted_.insert(chosen.begin(), chosen.end());
  if (selection_->revision != source_.revision) state_.reset();
  return state_ && wanted_.empty() && selection_->saw_all ? Step::empty : Step::again;
}

// Nobody else may take from a temporary queue.
bool Feed::reserve(dbq::Pipeline& pipeline, bool may_reserve) {
  if (holding_ == nullptr || holding_->is_reserved || dbq::is_temporary(source_.id)) return true;
  if (!may_reserve) return false;
  dbq::Result reservation;
  dbq::queue_reservation(pipeline, source_.id, &reservation);
  pipeline.flush();
  return holding_->is_reserved = reservation.boolean();
}

Feed::Step Feed::step(dbq::Pipeline& pipeline, std::vector<Parcel>& parcels) {
  // About what one link has room for, going by the last messages' size.
  const auto most = std::clamp<std::ptrdiff_t>(limits::bytes_unsent_on_a_link / usual_bytes_, 1, request_->most);
  const std::vector<dbq::Seq> again(wanted_.begin(),
                                    std::next(wanted_.begin(), std::min(most, std::ssize(wanted_))));
  if (again.empty() && lines_.is_full()) return Step::busy;
  dbq::QueueReader reader(pipeline, source_, floor_);
  const dbq::ReadState state =
      again.empty() ? reader.read(static_cast<int>(most) + look_ahead_) : reader.read_again(again);
  if (state != dbq::ReadState::ready) {
    reader.roll_back();
    state_.reset();
    return state == dbq::ReadState::outdated ? Step::again : Step::busy;
  }
  const std::span<const dbq::Message> messages = reader.messages();
  std::size_t taken = 0;
  std::size_t bytes = 0;
  for (; taken < messages.size() && bytes < limits::bytes_unsent_on_a_link && std::ssize(parcels) < most; ++taken) {
    const dbq::Message& message = messages[taken];
    if (!admits(message)) continue;
    bytes += parcels
                 .emplace_back(Parcel{message.seq, message.body.size(), encode_message(message), message.id,
                                      message.rollbacks})
                 .encoded.size();
  }
  if (!parcels.empty()) usual_bytes_ = bytes / parcels.size();
  if (again.empty()) {
    reader.pass(taken);
    look_ahead_ = parcels.empty() && taken > 0 ? std::min(1'000, 2 * look_ahead_ + 8) : 0;
  } else {
    reader.roll_back();
    const bool saw_all = taken == messages.size() && !reader.cut_short();
    for (const dbq::Seq seq : again) {
      if (!saw_all && seq > messages[taken - 1].seq) break;
      wanted_.erase(seq);
      const bool is_out = holding_ != nullptr && holding_->out.contains(seq);
      if (!is_out && !std::ranges::binary_search(parcels, seq, {}, &Parcel::seq)) note_gone(seq);
    }
  }
  if (!parcels.empty()) return Step::found;
  return again.empty() && reader.messages().empty() && reader.reached_tail() ? Step::empty : Step::again;
}

// A message that cannot be read ends its queue's links, and no others.
Feed::Step Feed::step_or_refuse(dbq::Pipeline& pipeline, Answer& answer, bool may_reserve) {
  try {
    if (selection_ && wanted_.empty()) return choose(pipeline);
    return reserve(pipeline, may_reserve) ? step(pipeline, answer.parcels) : Step::busy;
  } catch (const Error& error) {
    if (error.reason() == Reason::unreachable) throw;
    pipeline.roll_back();
    answer.parcels.clear();
    if (error.reason() != Reason::not_yet && error.reason() != Reason::contention)
      answer.refusal = {MqReason::resource_problem, "queue " + source_.name + " cannot be read: " + error.what()};
    return Step::busy;
  }
}

std::optional<Refusal> Feed::obstacle() const {
  const std::string queue = "queue " + source_.name;
  if (state_->deleted) return {{MqReason::q_deleted, queue + " has been deleted"}};
  if (holding_ == nullptr) return std::nullopt;
  if (state_->served) return {{MqReason::object_in_use, queue + " is now read by a service"}};
  if (state_->by_key && selection_) return selection_by_key(source_.name);
  return std::nullopt;
}

std::optional<Answer> Feed::read(dbq::Pipeline& pipeline, bool may_reserve) {
  Answer answer{request_->ticket};
  if (!state_ || state_->stopped) state_ = dbq::source_state(pipeline.connection(), source_.id);
  source_.revision = state_->revision;
  answer.refusal = obstacle();
  if (!answer.refusal && state_->stopped && holding_ != nullptr) {
    due_ = Clock::now() + milliseconds(1000);
  } else if (!answer.refusal) {
    const Step outcome = step_or_refuse(pipeline, answer, may_reserve);
    // The others get their turn before this one looks again.
    due_ = Clock::now();
    if (outcome == Step::again) return std::nullopt;
    if (outcome == Step::busy) due_ += milliseconds(20);
    // A browser has no place among the wake-ups, which keep one position for each queue.
    if (outcome == Step::empty) due_ = holding_ == nullptr ? due_ + milliseconds(200) : Clock::time_point::max();
  }
  if (answer.parcels.empty() && !answer.refusal && !request_->at_once) return std::nullopt;
  worked_ = worked_ || !answer.parcels.empty();
  for (const Parcel& parcel : answer.parcels) {
    if (holding_ != nullptr) holding_->out.emplace(parcel.seq, this);
  }
  if (answer.refusal) state_.reset();
  request_.reset();
  return answer;
}

Refusal selection_by_key(const std::string& queue) {
  return {MqReason::selection_not_available, "queue " + queue +
                                                 " is ordered by key, and a selector would pass over a key's "
                                                 "earlier messages; only a browser may have one"};
}

}  // namespace tpmon::gateway
