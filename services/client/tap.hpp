#pragma once

// A receiver's link, and for a multicast subscription its ear on the group.

#include "services/client/beacon.hpp"
#include "services/client/inbox.hpp"
#include "services/client/multicast/listener.hpp"

namespace tpmon::client {

struct Source {
  std::string name;  // A queue, or a topic filter.
  bool is_topic = false;
  std::string durable_name;
  bool may_multicast = false;
  int prefetch = 1;
};

// It takes the line's lock itself.
class Tap final : public Attachment {
 public:
  Tap(std::shared_ptr<Line> line, Source source);
  ~Tap();
  Tap(const Tap&) = delete;
  Tap& operator=(const Tap&) = delete;

  std::string name();
  std::optional<Message> get(std::chrono::milliseconds wait);
  void accept();
  // Leaves the last messages that it gave out of any accept(). They are released, uncharged, when it closes.
  void give_back(std::size_t count);
  void unsubscribe();
  // Whether it has given messages since the last accept().
  bool owes_accept();

 private:
  void serve(Wire& wire) override;
  void forget() override;
  void end() override { listener_.reset(); }

  // Whether its messages stay on a queue until they are accepted.
  [[nodiscard]] bool keeps() const { return !source_.is_topic || !source_.durable_name.empty(); }
  void follow_terms(Wire& wire);
  void attach(Wire& wire);
  void collect();
  void give_credit();
  void ask(Wire& wire, bool last_time);
  void drain(Wire& wire);
  void drop_link();
  void close(Wire& wire, bool for_good);

  const std::shared_ptr<Line> line_;
  const Source source_;
  std::string link_name_;
  pn_link_t* link_ = nullptr;
  std::optional<Refused> refusal_;
  std::vector<pn_delivery_t*> given_;
  std::vector<pn_delivery_t*> given_back_;
  bool given_again_ = false;  // The line was lost before they were accepted.
  Inbox inbox_;
  std::optional<Beacon> beacon_;
  std::optional<multicast::Listener> listener_;
};

}  // namespace tpmon::client
