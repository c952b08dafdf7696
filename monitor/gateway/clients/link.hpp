#pragma once

// What every link does: it opens its address with the user's authority, and ends once.

#include "dbq/pg/report.hpp"
#include "monitor/gateway/conditions.hpp"
#include "monitor/gateway/store/work.hpp"

namespace tpmon::gateway {

class Client;

struct Ending {
  std::optional<std::string>
      fault;                // None if the monitor ended it. Otherwise its open transactions have failed for this.
  bool is_orderly = false;  // Its client said goodbye with no error, so what it left unsettled was never seen.
};

// The client owns it, and keeps it for as long as Proton's link and deliveries may be used.
class Link : public std::enable_shared_from_this<Link> {
 public:
  Link(Client& client, pn_link_t* native) : client_(client), native_(native) {}
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  virtual ~Link() = default;

  virtual void attach() = 0;
  virtual void on_delivery(pn_delivery_t* delivery) = 0;
  virtual void on_flow() {}
  virtual void on_written() {}
  // Gives Proton more of what it has to send. Returns whether it did.
  virtual bool send_more() { return false; }
  // The client has closed it for good, and has not merely detached it.
  virtual void on_close() {}
  // After a change to the catalog.
  virtual void review() {}
  // Adds its entries of DISPLAY QSTATUS and TPSTATUS.
  virtual void report(Json& /*links*/) const {}

  // Closes it from this end.
  void refuse(const Refusal& refusal);
  void end(const Ending& ending, const std::optional<Refusal>& refusal = {});
  [[nodiscard]] bool is_open() const { return stage_ == Stage::open; }

 protected:
  enum class Stage { attaching, open, ended };
  using Queues = std::vector<dbq::OpenQueue>;

  // Finds the terminus's queues, making one if it is dynamic or names a model. It calls `opened`, or refuses.
  void open(pn_terminus_t* remote, const char* access, std::function<void(const Queues&)> opened);
  // The same for a topic, whose queues `find` gives on a database thread.
  void open_topic(std::function<Queues(dbq::Connection&)> find, bool makes_queue,
                  std::function<void(const Queues&)> opened);
  // Makes a topic that lasts as long as this link, and that only this connection may subscribe to.
  void open_temporary_topic(std::function<void(const Queues&)> opened);
  // Refuses the link if its user could no longer open it, or pass the check that is given.
  void open_again(const char* access, std::function<void(dbq::Connection&)> instead = {});
  // Answers the attach.
  void accept();
  virtual void on_end(const Ending& ending) = 0;
  // The channel's or the queue manager's MAXMSGL, if the body is longer.
  [[nodiscard]] std::optional<Refusal> check_length(std::size_t body_bytes) const;

  Client& client_;
  pn_link_t* const native_;
  Stage stage_ = Stage::attaching;
  std::string address_;
  std::optional<std::string> topic_;  // In place of the address.
  std::size_t longest_body_ = 0;
  bool shares_queue_ = false;  // Its temporary queue may outlast it.
  std::string told_address_;   // What the client is told, if it did not name the node.

 private:
  struct Opening;
  void begin(const std::shared_ptr<Opening>& opening, std::function<void(const Queues&)> opened);
  void leave_temporary_queue();
  void trace_opening(const std::optional<Refusal>& refusal);

  std::optional<dbq::QueueId> made_;  // The temporary queue that ends with it.
  std::string made_topic_;
  std::string object_;  // As the trace names it.
};

// Its address starts with topic://, or it has a capability that JMS gives a topic.
std::optional<std::string> topic_of(pn_terminus_t* terminus);
bool is_temporary_topic(std::string_view topic);

}  // namespace tpmon::gateway
