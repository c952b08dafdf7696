#include "monitor/gateway/clients/feed.hpp"

#include "monitor/gateway/limits.hpp"
#include "monitor/gateway/message.hpp"

namespace tpmon::gateway {

using std::chrono::milliseconds;

void Feed::ask(const Request& request) {
  request_ = request;
  due_ = Clock::now();
}

void Feed::settled(const Settlement& settlement) {
  if (!browsing()) --out_;
  if (settlement.kind == Settlement::Kind::accepted) return note_gone(settlement.seq);
  returned_.insert(settlement.seq);
  wake();
}

bool Feed::admits(const dbq::Message& message) {
  if (message.expired) return false;
  if (message.key == nullptr || browsing()) return true;
  // A line that formed before the ordering changed is still served in turn.
  return (!(state_ && state_->by_key) && !lines_.has_line(message.key)) || lines_.admit(message.key, message.seq);
}

void Feed::note_gone(dbq::Seq seq) {
  if (const auto next = lines_.leave(seq)) {
    returned_.insert(*next);
    wake();
  }
}

Feed::Step Feed::step(dbq::Pipeline& pipeline, std::vector<Parcel>& parcels) {
  // Nobody else may take from a temporary queue.
  const bool reserves = !reserved_ && !browsing() && !dbq::is_temporary(queue());
  if (reserves) {
    dbq::Result reservation;
    dbq::queue_reservation(pipeline, queue(), &reservation);
    pipeline.flush();
    reserved_ = reservation.boolean();
    if (!reserved_) return Step::busy;
  }
  // About what one link has room for, going by the last messages' size.
  const auto most = std::clamp<std::ptrdiff_t>(limits::bytes_unsent_on_a_link / usual_bytes_, 1, request_->most);
  const std::vector<dbq::Seq> again(returned_.begin(),
                                    std::next(returned_.begin(), std::min(most, std::ssize(returned_))));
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
      returned_.erase(seq);
      if (!std::ranges::binary_search(parcels, seq, {}, &Parcel::seq)) note_gone(seq);
    }
  }
  if (!parcels.empty()) return Step::found;
  return again.empty() && reader.messages().empty() && reader.reached_tail() ? Step::empty : Step::again;
}

// A message that cannot be read ends its queue's links, and no others.
Feed::Step Feed::step_or_refuse(dbq::Pipeline& pipeline, Answer& answer) {
  try {
    return step(pipeline, answer.parcels);
  } catch (const dbq::StatementError& error) {
    if (error.reason() == Reason::unreachable) throw;
    pipeline.roll_back();
    answer.parcels.clear();
    if (error.reason() != Reason::not_yet && error.reason() != Reason::contention)
      answer.refusal = {MqReason::resource_problem, "queue " + source_.name + " cannot be read: " + error.what()};
    return Step::busy;
  }
}

std::optional<Answer> Feed::read(dbq::Pipeline& pipeline, bool may_reserve) {
  Answer answer{request_->ticket};
  if (!state_ || state_->stopped) state_ = dbq::source_state(pipeline.connection(), queue());
  source_.revision = state_->revision;
  if (state_->deleted) {
    answer.refusal = {MqReason::q_deleted, "queue " + source_.name + " has been deleted"};
  } else if (state_->served && !browsing()) {
    answer.refusal = {MqReason::object_in_use, "queue " + source_.name + " is now read by a service"};
  } else if (state_->stopped && !browsing()) {
    due_ = Clock::now() + milliseconds(1000);
  } else {
    const Step outcome = reserved_ || may_reserve ? step_or_refuse(pipeline, answer) : Step::busy;
    // The others get their turn before this one looks again.
    due_ = Clock::now();
    if (outcome == Step::again) return std::nullopt;
    if (outcome == Step::busy) due_ += milliseconds(20);
    // A browser has no place among the wake-ups, which keep one position for each queue.
    if (outcome == Step::empty) due_ = browsing() ? due_ + milliseconds(200) : Clock::time_point::max();
  }
  if (answer.parcels.empty() && !answer.refusal && !request_->at_once) return std::nullopt;
  worked_ = worked_ || !answer.parcels.empty();
  if (!browsing()) out_ += answer.parcels.size();
  if (answer.refusal) state_.reset();
  request_.reset();
  return answer;
}

void Feed::release(dbq::Pipeline& pipeline, bool anyway) {
  if (!reserved_ || (out_ > 0 && !anyway)) return;
  dbq::queue_release(pipeline, queue());
  reserved_ = false;
}

}  // namespace tpmon::gateway
