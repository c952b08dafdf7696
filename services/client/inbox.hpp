#pragma once

// What has reached a receiver and waits for its program, from the connection and from the group. Any thread may use
// it.

#include <deque>
#include <mutex>
#include <tpmon/client.hpp>
#include <variant>
#include <vector>

#include "base/bell.hpp"

struct pn_delivery_t;

namespace tpmon::client {

class Inbox {
 public:
  struct Item {
    std::variant<Message, Loss> content;
    pn_delivery_t* delivery = nullptr;  // If it must be settled.
  };

  // It is rung when the inbox stops being empty.
  Bell bell;

  void add(Item item);
  // Past the limit, a publication from the group becomes a loss.
  void hear(Message message);
  void lose(std::uint64_t count, const char* why);
  std::optional<Item> take();
  // Takes out those that must be settled.
  std::vector<pn_delivery_t*> take_deliveries();

  // How many it has from the connection; and how many it has heard from the group, and lost.
  struct Counts {
    std::size_t from_connection = 0;
    std::uint64_t heard = 0;
    std::uint64_t lost = 0;
  };
  [[nodiscard]] Counts counts() const;

 private:
  void push(Item item);
  void push_loss(std::uint64_t count, const char* why);

  mutable std::mutex mutex_;
  std::deque<Item> items_;
  std::size_t bytes_ = 0;
  Counts counts_;
};

}  // namespace tpmon::client
