#include "services/client/multicast/transmitter.hpp"

#include <poll.h>

#include <algorithm>
#include <utility>

#include "base/amqp/mq_reason.hpp"

namespace tpmon::multicast {
namespace {

using std::chrono::milliseconds;

// Fixed, for a local network. A round of repair then takes about 15 ms, and a message stays for 200 ms after it was
// last sent or asked for.
constexpr double round_trip_s = 0.002;
constexpr double back_off = 2;
constexpr double flow_control = 0.2 / (round_trip_s * (back_off + 1));
constexpr milliseconds shortest_beat{25};
constexpr std::chrono::seconds patience{30};
// One subscriber that never stops asking must not keep a publisher from ending.
constexpr std::chrono::seconds longest_linger{5};

}  // namespace

Transmitter::Transmitter(Group group)
    : group_(std::move(group)),

      session_(group_, [this](NormInstanceHandle, NormSessionHandle session) {
        NormSetTxRate(session, 1000.0 * static_cast<double>(group_.kilobits_a_second));
        NormSetGrttProbingMode(session, NORM_PROBE_NONE);
        NormSetGrttEstimate(session, round_trip_s);
        NormSetBackoffFactor(session, back_off);
        NormSetFlowControl(session, flow_control);
        // The last message and the mark are kept, whatever their size.
        NormSetTxCacheBounds(session, group_.history_bytes, 2, most_objects);
        return NormStartSender(session, instance_id, 256 << 10, segment_bytes, block_segments, 0);
      }) {
  beat();
  beater_ = std::thread([this] { keep_beating(); });
}

Transmitter::~Transmitter() {
  Lock lock(mutex_);
  closing_ = true;
  lock.unlock();
  woken_.notify_one();
  beater_.join();
  for (int i = 0; i < 5 && last_ > 0; ++i) {
    beat();
    std::this_thread::sleep_for(milliseconds(2));
  }
}

void Transmitter::take_events() {
  while (const auto event = session_.next_event()) {
    if (event->type == NORM_SEND_ERROR) failed_ = Clock::now();
    if (event->type == NORM_TX_FLUSH_COMPLETED) quiet_ = true;
    if (event->type == NORM_TX_OBJECT_SENT && event->object != mark_) progressed_ = Clock::now();
    if (event->type == NORM_TX_OBJECT_SENT && event->object == last_unsent_) last_unsent_ = nullptr;
    if (event->type != NORM_TX_OBJECT_PURGED) continue;
    if (event->object == mark_) mark_ = nullptr;
    if (event->object == last_unsent_) last_unsent_ = nullptr;
    history_.erase(std::ranges::find(history_, event->object, &Kept::object));
  }
}

// Takes its bytes if NORM has room.
bool Transmitter::enqueue(Kept& kept) {
  Kept& newest = history_.emplace_back(std::move(kept));
  newest.object = NormDataEnqueue(session_.handle(), newest.bytes.data(), static_cast<UINT32>(newest.bytes.size()));
  if (newest.object != NORM_OBJECT_INVALID) return true;
  kept = std::move(newest);
  history_.pop_back();
  return false;
}

void Transmitter::await_event(Lock& lock) {
  const std::chrono::milliseconds longest_send(8 * static_cast<std::int64_t>(longest_message) /
                                               group_.kilobits_a_second);
  if (failed_ > progressed_ + std::chrono::seconds(2))
    throw Refused(MqReason::resource_problem,
                  "this host refuses to send to the group: the interface is down, or a firewall is in the way");
  if (Clock::now() > progressed_ + patience + longest_send)
    throw Refused(MqReason::resource_problem,
                  "multicast is stuck: the group cannot be sent to, or a subscriber keeps asking for repairs");
  pollfd events{session_.descriptor(), POLLIN, 0};
  lock.unlock();
  poll(&events, 1, 5);
  lock.lock();
  take_events();
}

void Transmitter::send(std::span<const std::string> messages) {
  // NORM's cost is mostly for each object, so messages share one, as far as that leaves the history fine enough.
  const auto room = static_cast<std::size_t>(std::min<std::int64_t>(group_.history_bytes / 16, 32 << 10));
  Lock lock(mutex_);
  while (!messages.empty()) {
    Kept kept{last_ + 1};
    std::size_t count = 0;
    do {
      kept.bytes += encode(Frame{session_.id, kept.number + count, age(), messages[count]});
    } while (++count < messages.size() && kept.bytes.size() + messages[count].size() < room);
    messages = messages.subspan(count);
    progressed_ = Clock::now();
    for (waiting_ = true; !enqueue(kept);) await_event(lock);
    waiting_ = false;
    last_ += count;
    last_unsent_ = history_.back().object;
    flushing_ = false;
    if (!std::exchange(busy_, true)) woken_.notify_one();
  }
}

// A subscriber that has had no object from this publisher asks for none, whatever else it hears.
void Transmitter::mark() {
  if (mark_ != nullptr) {
    // Each sending keeps it longer, which would keep out for ever a message that waits for its place.
    if (!waiting_ || history_.front().object != mark_) NormRequeueObject(session_.handle(), mark_);
  } else if (Kept kept{0, "TPM1"}; enqueue(kept)) {
    mark_ = history_.back().object;
  }
}

void Transmitter::beat() {
  const auto oldest = std::ranges::find_if(history_, [](const Kept& each) { return each.number != 0; });
  const std::string bytes =
      encode(Beat{session_.id, closing_ || oldest == history_.end() ? last_ + 1 : oldest->number, last_, age()});
  session_.send_datagram(bytes);
}

// Often while it is busy, and then less and less often.
void Transmitter::keep_beating() {
  Lock lock(mutex_);
  for (milliseconds pause = shortest_beat; !closing_;) {
    woken_.wait_for(lock, std::min(pause, group_.heartbeat),
                    [&] { return closing_ || (busy_ && pause > shortest_beat); });
    take_events();
    if (closing_) return;
    beat();
    if (!busy_ && last_ > 0 && !flushing_) mark();
    pause = std::exchange(busy_, false) ? shortest_beat : std::min(2 * pause, 2 * group_.heartbeat);
  }
}

void Transmitter::flush() {
  Lock lock(mutex_);
  if (last_flushed_ == last_) return;
  progressed_ = Clock::now();
  while (last_unsent_ != nullptr) await_event(lock);
  progressed_ = Clock::now();
  // Enough that a subscriber behind a lossy link hears one of each.
  for (int i = 0; i < 8; ++i) {
    beat();
    mark();
    for (const auto until = Clock::now() + milliseconds(25); Clock::now() < until;) await_event(lock);
  }
  // A mark would start NORM's asking over.
  flushing_ = true;
  mark();
  quiet_ = false;
  for (const auto until = Clock::now() + longest_linger; !quiet_ && Clock::now() < until;) await_event(lock);
  flushing_ = false;
  last_flushed_ = last_;
}

}  // namespace tpmon::multicast
