#include "monitor/gateway/clients/flow_answers.hpp"

#include <algorithm>

namespace tpmon::gateway {
namespace {

namespace performative {
enum : std::uint64_t { begin = 0x11, attach, flow, transfer, disposition, detach, end };
}  // namespace performative

class FrameFields {
 public:
  explicit FrameFields(const amqp::Frame& frame) : items_(amqp::items_of(frame.fields)) {}

  [[nodiscard]] bool has(std::size_t place) const {
    return place < items_.size() && items_[place] != amqp::encoded_null;
  }
  // A boolean reads as a number, and what is absent as zero.
  std::uint32_t operator[](std::size_t place) const {
    return has(place) ? static_cast<std::uint32_t>(amqp::unsigned_of(items_[place]).value_or(0)) : 0;
  }
  [[nodiscard]] std::string_view name() const { return has(0) ? amqp::content_of(items_[0]).value_or("") : ""; }

 private:
  std::vector<std::string_view> items_;
};

}  // namespace

void FlowAnswers::note_input(std::string_view bytes) {
  amqp::for_each_frame(bytes, [this](const amqp::Frame& frame) {
    if (frame.performative == performative::flow) note_their_flow(frame);
    if (frame.performative == performative::end) theirs_.erase(frame.channel);
    if (frame.performative == performative::detach && theirs_.contains(frame.channel))
      theirs_[frame.channel].erase(FrameFields(frame)[0]);
    if (frame.performative != performative::attach) return;
    // Its name, its handle, and whether it receives.
    const FrameFields fields(frame);
    if (fields[2] != 0)
      theirs_[frame.channel][fields[1]] = std::make_shared<Sender>(Sender{std::string(fields.name())});
  });
}

void FlowAnswers::note_their_flow(const amqp::Frame& frame) {
  enum : std::size_t { next_outgoing_id = 2, handle = 4, delivery_count, link_credit, drain = 8, echo };
  const FrameFields fields(frame);
  const auto senders = theirs_.find(frame.channel);
  if (!fields.has(handle) || senders == theirs_.end() || !senders->second.contains(fields[handle])) return;
  Sender& sender = *senders->second.at(fields[handle]);
  sender.limit = fields[delivery_count] + fields[link_credit];
  sender.next_incoming_id = fields[next_outgoing_id];
  sender.owes_drain = sender.drains = fields[drain] != 0;
  sender.owes_echo = sender.owes_echo || fields[echo] != 0;
  any_owed_ = any_owed_ || sender.owes_drain || sender.owes_echo;
}

void FlowAnswers::note_output(const amqp::Frame& frame) {
  if (frame.performative < performative::begin || frame.performative == performative::disposition ||
      frame.performative > performative::end)
    return;
  const FrameFields fields(frame);
  Session& session = ours_[frame.channel];
  const auto sender_at = [&](std::size_t place) {
    const auto found = session.senders.find(fields[place]);
    return fields.has(place) && found != session.senders.end() ? found->second.get() : nullptr;
  };
  switch (frame.performative) {
    case performative::begin: session = {fields[0], fields[1], fields[2], fields[3]}; break;
    case performative::attach:
      for (const auto& [handle, sender] : fields[2] == 0 ? theirs_[session.their_channel] : Senders{}) {
        if (sender->name == fields.name()) session.senders[fields[1]] = sender;
      }
      break;
    case performative::flow:
      if (Sender* sender = sender_at(4)) {
        sender->delivered = fields[5];
        sender->owes_drain = sender->owes_drain && sender->delivered != sender->limit;
      }
      break;
    case performative::transfer:
      ++session.next_outgoing_id;
      // Unless more of the delivery follows.
      if (Sender* sender = sender_at(0); sender != nullptr && fields[5] == 0) ++sender->delivered;
      break;
    case performative::detach: session.senders.erase(fields[0]); break;
    default: ours_.erase(frame.channel);
  }
}

void FlowAnswers::complete_output(std::string& bytes) {
  amqp::for_each_frame(bytes, [this](const amqp::Frame& frame) { note_output(frame); });
  if (!any_owed_) return;
  for (const auto& [channel, session] : ours_) {
    for (const auto& [handle, sender] : session.senders) {
      const std::int32_t credit = std::max(0, static_cast<std::int32_t>(sender->limit - sender->delivered));
      if (!sender->owes_echo && !(sender->owes_drain && credit == 0)) continue;
      sender->owes_echo = false;
      sender->owes_drain = sender->owes_drain && credit > 0;
      const auto number = [](std::uint64_t value) {
        return amqp::encode_number(amqp::Fixed::uint, static_cast<std::int64_t>(value));
      };
      const std::string fields = amqp::encode_items(
          amqp::Compound::list,
          {number(sender->next_incoming_id), number(session.incoming_window), number(session.next_outgoing_id),
           number(session.outgoing_window), number(handle), number(sender->delivered), number(credit),
           amqp::encoded_null, sender->drains ? amqp::encoded_true : amqp::encoded_false});
      bytes += amqp::encode_frame({channel, performative::flow, fields});
    }
  }
  any_owed_ = std::ranges::any_of(theirs_, [](const auto& session) {
    return std::ranges::any_of(session.second,
                               [](const auto& each) { return each.second->owes_drain || each.second->owes_echo; });
  });
}

}  // namespace tpmon::gateway
