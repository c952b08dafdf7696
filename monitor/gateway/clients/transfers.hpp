#pragma once

// Gives one link's messages to Proton.
//
// A delivery keeps the room of the most bytes that it ever had at once, even after it is settled. So a long message
// goes in small pieces, each when the last has been framed. Its session's other links wait meanwhile, since some
// clients cannot read interleaved deliveries.

#include <deque>

#include "monitor/gateway/clients/distributor.hpp"
#include "monitor/gateway/conditions.hpp"

namespace tpmon::gateway {

class Client;

// A message that is out with a receiver.
struct Held {
  std::shared_ptr<Distributor> from;
  dbq::Seq seq = 0;
  std::uint64_t number = 0;  // Among its link's.
};

class Transfers {
 public:
  // `sent` is called once Proton has all of a message. With no delivery, it is told of one that was never begun.
  Transfers(Client& client, pn_link_t* link, std::function<void(pn_delivery_t*, Held)> sent)
      : client_(client), link_(link), sent_(std::move(sent)) {}
  Transfers(const Transfers&) = delete;
  Transfers& operator=(const Transfers&) = delete;
  ~Transfers();

  void add(const std::shared_ptr<Distributor>& from, const Parcel& parcel);
  // Returns whether it gave Proton anything.
  bool send_more();
  void note_written();
  // When the link ends.
  void finish();

  // The link's credit, less what waits here.
  [[nodiscard]] int credit() const { return pn_link_credit(link_) - static_cast<int>(waiting_.size()); }
  [[nodiscard]] bool has_room() const;
  [[nodiscard]] bool is_idle() const { return waiting_.empty() && pn_link_queued(link_) == 0; }

 private:
  struct Waiting {
    Held held;
    std::string encoded;
  };

  [[nodiscard]] bool may_begin() const;
  pn_delivery_t* begin(const Held& held);
  void send_piece(std::size_t most_bytes);
  void give_back_waiting();

  Client& client_;
  pn_link_t* const link_;
  const std::function<void(pn_delivery_t*, Held)> sent_;
  std::deque<Waiting> waiting_;
  pn_delivery_t* current_ = nullptr;  // Of the first that waits, if that has begun.
  std::size_t bytes_given_ = 0;       // Of that one.
  std::uint64_t count_ = 0;
  // The sizes of those that wait, here or in Proton. Its own count of bytes is wrong once a link has been freed.
  std::deque<std::size_t> unsent_;
  std::size_t bytes_unsent_ = 0;
};

}  // namespace tpmon::gateway
