#include "services/client/multicast/listener.hpp"

#include <malloc.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <atomic>

#include "base/error.hpp"

namespace tpmon::multicast {
namespace {

using std::chrono::seconds;

// Anyone on the network can invent publishers, and objects that never end.
constexpr std::size_t most_nodes = 500;
constexpr std::size_t most_publishers = 10'000;
constexpr std::size_t most_bytes = 256 << 20;
constexpr seconds longest_stall{30};
// A beat can overtake packets that NORM has yet to read, so what it says is gone is given this long.
constexpr std::chrono::milliseconds grace{500};

std::atomic<std::size_t> bytes_arriving = 0;

char* allocate(std::size_t size) {
  void* room = bytes_arriving + size > most_bytes ? nullptr : std::calloc(1, size);
  bytes_arriving += malloc_usable_size(room);
  return static_cast<char*>(room);
}

void release(char* room) {
  bytes_arriving -= malloc_usable_size(room);
  std::free(room);
}

}  // namespace

Listener::Listener(Group group, const std::function<void(std::string_view)>& hear,
                   const std::function<void(std::uint64_t)>& lose)
    : group_(std::move(group)),
      audience_{[hear, lose](std::string_view message) {
                  try {
                    hear(message);
                  } catch (const Error&) {
                    lose(1);
                  }
                },
                lose, group_.replays},
      session_(group_,
               [](NormInstanceHandle instance, NormSessionHandle session) {
                 NormSetAllocationFunctions(instance, allocate, release);
                 NormSetDefaultSyncPolicy(session, NORM_SYNC_ALL);
                 NormSetRxCacheLimit(session, most_objects);
                 return NormStartReceiver(session, 256 << 10);
               }),
      thread_([this] { run(); }) {}

Listener::~Listener() {
  stop_.ring();
  thread_.join();
}

void Listener::run() {
  std::array<pollfd, 3> watched{
      {{stop_.descriptor(), POLLIN, 0}, {session_.descriptor(), POLLIN, 0}, {beats_.get(), POLLIN, 0}}};
  for (Clock::time_point sweep_due; watched[0].revents == 0; poll(watched.data(), watched.size(), 100)) {
    for (int i = 0; i < 1000; ++i) {
      const auto event = session_.next_event();
      if (!event) break;
      handle(*event);
    }
    take_beats();
    if (Clock::now() < sweep_due && nodes_.size() <= 2 * most_nodes) continue;
    sweep();
    sweep_due = Clock::now() + std::chrono::milliseconds(250);
  }
}

void Listener::handle(const NormEvent& event) {
  if (event.type == NORM_REMOTE_SENDER_NEW)
    nodes_[NormNodeGetId(event.sender)] = {event.sender, Clock::now() - seconds(1)};
  if (event.type == NORM_RX_OBJECT_UPDATED) {
    if (const auto node = nodes_.find(NormNodeGetId(event.sender)); node != nodes_.end())
      node->second.progressed = Clock::now();
  }
  if (event.type != NORM_RX_OBJECT_COMPLETED || NormObjectGetType(event.object) != NORM_OBJECT_DATA) return;
  std::string_view bytes(NormDataAccessData(event.object),
                         static_cast<std::size_t>(NormObjectGetSize(event.object)));
  while (const auto frame = take_frame(bytes)) {
    nodes_[NormNodeGetId(event.sender)] = {event.sender, Clock::now(), Clock::now()};
    if (bytes_held_ < most_bytes) update(frame->publisher, [&](Sequencer& sequencer) { sequencer.take(*frame); });
  }
}

void Listener::take_beats() {
  std::array<char, 64> room{};
  for (int i = 0; i < 1000; ++i) {
    const ssize_t size = recv(beats_.get(), room.data(), room.size(), 0);
    if (size < 0) break;
    const auto beat = decode_beat({room.data(), static_cast<std::size_t>(size)});
    if (!beat) continue;
    const Clock::time_point now = Clock::now();
    if (const auto node = nodes_.find(static_cast<NormNodeId>(beat->publisher)); node != nodes_.end())
      node->second.heard = now;
    update(beat->publisher,
           [&](Sequencer& sequencer) { sequencer.take(*beat, std::chrono::duration_cast<Age>(now - joined_)); });
    recent_beats_.emplace_back(now, *beat);
    publishers_.at(beat->publisher).owes_goodbye = beat->oldest <= beat->last;
  }
  for (; !recent_beats_.empty() && Clock::now() > recent_beats_.front().first + grace; recent_beats_.pop_front()) {
    const Beat& beat = recent_beats_.front().second;
    update(beat.publisher, [&](Sequencer& sequencer) { sequencer.give_up_before(beat.oldest); });
  }
}

void Listener::update(std::uint64_t id, const std::function<void(Sequencer&)>& change) {
  Publisher& publisher = publishers_.try_emplace(id, Publisher{Sequencer(audience_)}).first->second;
  publisher.heard = Clock::now();
  bytes_held_ -= publisher.sequencer.bytes_held();
  change(publisher.sequencer);
  bytes_held_ += publisher.sequencer.bytes_held();
  if (std::exchange(publisher.missing, publisher.sequencer.missing()) != publisher.missing)
    publisher.missing_since = publisher.heard;
}

// A silent publisher is remembered, so that nothing is repeated if it comes back.
void Listener::sweep() {
  const Clock::time_point now = Clock::now();
  const Clock::time_point silent_since = now - std::max<Clock::duration>(seconds(3), 5 * group_.heartbeat);
  std::vector<std::pair<Clock::time_point, std::uint64_t>> by_age;
  for (auto& [id, publisher] : publishers_) {
    by_age.emplace_back(publisher.heard, id);
    const auto node = nodes_.find(static_cast<NormNodeId>(id));
    const Clock::time_point moved =
        std::max(publisher.missing_since, node == nodes_.end() ? Clock::time_point{} : node->second.progressed);
    const bool silent = publisher.heard < silent_since;
    if (publisher.missing != 0 && (silent || now - moved > longest_stall)) update(id, &Sequencer::give_up);
    if (silent && std::exchange(publisher.owes_goodbye, false)) audience_.lose(0);
  }
  if (by_age.size() > most_publishers) std::ranges::sort(by_age);
  for (std::size_t i = 0; i + most_publishers < by_age.size(); ++i) {
    update(by_age[i].second, &Sequencer::give_up);
    publishers_.erase(by_age[i].second);
  }
  forget_nodes(silent_since);
}

void Listener::forget_nodes(Clock::time_point silent_since) {
  const auto is_silent = [&](const auto& node) { return node.second.heard < silent_since; };
  if (nodes_.size() <= most_nodes && std::ranges::none_of(nodes_, is_silent)) return;
  // NORM frees a node twice if it has an event waiting.
  const auto suspended = session_.suspend();
  while (const auto event = session_.next_event()) handle(*event);
  std::vector<std::pair<Clock::time_point, NormNodeId>> by_age;
  by_age.reserve(nodes_.size());
  for (const auto& [id, node] : nodes_) by_age.emplace_back(node.heard, id);
  std::ranges::sort(by_age);
  for (const auto& [heard, id] : by_age) {
    if (heard >= silent_since && nodes_.size() <= most_nodes) break;
    NormNodeDelete(nodes_.extract(id).mapped().handle);
  }
}

}  // namespace tpmon::multicast
