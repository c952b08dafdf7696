#include "monitor/gateway/clients/transfers.hpp"

#include "monitor/gateway/clients/client.hpp"
#include "monitor/gateway/limits.hpp"

namespace tpmon::gateway {
namespace {

constexpr std::size_t piece_bytes = 4'096;

}  // namespace

Transfers::~Transfers() {
  client_.bytes_unsent -= bytes_unsent_;
}

bool Transfers::has_room() const {
  return bytes_unsent_ < limits::bytes_unsent_on_a_link && client_.bytes_unsent < limits::bytes_unsent_to_a_client;
}

bool Transfers::may_begin() const {
  return !client_.sessions_mid_message.contains(pn_link_session(link_));
}

pn_delivery_t* Transfers::begin(const Held& held) {
  pn_delivery_t* delivery =
      pn_delivery(link_, pn_dtag(reinterpret_cast<const char*>(&held.number), sizeof held.number));
  pn_delivery_set_context(delivery, link_);
  return delivery;
}

void Transfers::add(const std::shared_ptr<Distributor>& from, const Parcel& parcel) {
  Held held{from, parcel.seq, ++count_};
  unsent_.push_back(parcel.encoded.size());
  bytes_unsent_ += parcel.encoded.size();
  client_.bytes_unsent += parcel.encoded.size();
  if (!waiting_.empty() || parcel.encoded.size() > piece_bytes || !may_begin()) {
    waiting_.push_back({std::move(held), parcel.encoded});
    ++client_.messages_unframed;
    return;
  }
  pn_delivery_t* delivery = begin(held);
  pn_link_send(link_, parcel.encoded.data(), parcel.encoded.size());
  pn_link_advance(link_);
  sent_(delivery, std::move(held));
}

bool Transfers::send_more() {
  if (waiting_.empty() || (current_ == nullptr ? !may_begin() : pn_delivery_pending(current_) > 0)) return false;
  if (current_ == nullptr && pn_link_credit(link_) <= 0) {
    give_back_waiting();
    return false;
  }
  if (current_ == nullptr) {
    current_ = begin(waiting_.front().held);
    client_.sessions_mid_message.insert(pn_link_session(link_));
  }
  send_piece(piece_bytes);
  return true;
}

void Transfers::send_piece(std::size_t most_bytes) {
  const std::string_view piece = std::string_view(waiting_.front().encoded).substr(bytes_given_, most_bytes);
  pn_link_send(link_, piece.data(), piece.size());
  bytes_given_ += piece.size();
  if (bytes_given_ < waiting_.front().encoded.size()) return;
  pn_link_advance(link_);
  Held held = std::move(waiting_.front().held);
  waiting_.pop_front();
  --client_.messages_unframed;
  client_.sessions_mid_message.erase(pn_link_session(link_));
  bytes_given_ = 0;
  sent_(std::exchange(current_, nullptr), std::move(held));
}

void Transfers::give_back_waiting() {
  for (Waiting& each : std::exchange(waiting_, {})) {
    bytes_unsent_ -= each.encoded.size();
    client_.bytes_unsent -= each.encoded.size();
    unsent_.pop_back();
    --client_.messages_unframed;
    sent_(nullptr, std::move(each.held));
  }
}

void Transfers::note_written() {
  for (; unsent_.size() > waiting_.size() + pn_link_queued(link_); unsent_.pop_front()) {
    bytes_unsent_ -= unsent_.front();
    client_.bytes_unsent -= unsent_.front();
  }
}

void Transfers::finish() {
  if (current_ != nullptr) send_piece(std::string::npos);
  give_back_waiting();
}

}  // namespace tpmon::gateway
