#pragma once

// A client's sends. Each has its own address, and is sent again on a new connection if its outcome is unknown.

#include <deque>

#include "services/client/line.hpp"

namespace tpmon::client {

// Called, if there is one, just before the step after which messages may have been committed, and again at each
// resend. It may throw to prevent that step.
using Committing = std::function<void()>;

class Poster final : public Attachment {
 public:
  using Batch = std::vector<std::string>;

  explicit Poster(Line& line) : line_(line) {}

  // Returns once it has committed, after any copies that wait.
  void send(Line::Lock& lock, const Batch& batch, const Committing& committing = {});
  // The same for copies of what is multicast, except that while the line is down they wait in memory.
  void copy(Line::Lock& lock, Batch batch);
  // Returns once no copy waits.
  void flush(Line::Lock& lock);

  void serve(Wire& wire) override;
  void forget() override { sender_ = coordinator_ = nullptr; }

 private:
  void commit(Wire& wire, const Batch& batch, const Committing& committing = {});
  void commit_several(Wire& wire, const Batch& batch, const Committing& committing);
  void send_copies(Wire& wire);
  void clear_the_way(Wire& wire);

  Line& line_;
  pn_link_t* sender_ = nullptr;
  pn_link_t* coordinator_ = nullptr;
  std::deque<Batch> copies_;
  std::size_t copy_bytes_ = 0;
  std::optional<Refused> blocked_;  // Why the first of them must wait.
  Clock::time_point retry_at_;
  std::optional<Refused> dropped_;  // Why some were given up, until the program has been told.
};

}  // namespace tpmon::client
