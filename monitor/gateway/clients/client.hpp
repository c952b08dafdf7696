#pragma once

// One connection: it moves bytes between the socket and the engine, and hands the engine's events to the links.

#include "dbq/pg/report.hpp"
#include "monitor/gateway/clients/handshake.hpp"
#include "monitor/gateway/clients/link.hpp"
#include "monitor/gateway/clients/transactions.hpp"

namespace tpmon::gateway {

class Client : public std::enable_shared_from_this<Client> {
 public:
  // `channel` is set if the port is an AMQP channel's own.
  Client(GatewayState& its_hub, net::Stream stream, security::Address address, std::string channel);
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();

  void start();
  // After a change to the catalog.
  void review();
  // Tells the client why, once what it has sent so far is committed. What it has not settled goes back uncounted.
  void close(const Refusal& why);
  // The same at once, with no wait for the database.
  void abort(const Refusal& why, const char* condition = nullptr);
  // For a breach of the protocol or a limit, which is logged.
  void expel(const Refusal& why, const char* condition = nullptr);
  // With no word to the client.
  void drop(const std::string& why);

  [[nodiscard]] const security::Address& address() const { return arrival_.applicant.address; }
  // Null until it is admitted.
  [[nodiscard]] Json report() const;

  // The rest is for its links.
  GatewayState& gateway;
  Transactions transactions{*this};
  std::multiset<dbq::QueueId> temporary_queues;
  std::set<std::string> temporary_topics;
  std::map<std::string, std::int64_t> publications;  // By address, for the topics that it has beacons on.
  std::int64_t messages = 0;
  std::size_t bytes_unsent = 0;
  std::size_t messages_unframed = 0;  // That its links have yet to give Proton whole.
  std::set<pn_session_t*> sessions_mid_message;
  std::function<void(const std::string&)>
      tell_sender;  // On a receiving channel, once the link for answers is open.

  [[nodiscard]] const Seat& seat() const { return *seat_; }
  trace::Activity& activity() { return *activity_; }
  [[nodiscard]] bool is_serving() const { return stage_ == Stage::serving; }
  // Has the engine's output written, after the present handler.
  void wake();
  [[nodiscard]] const std::string& container() const { return author_->container; }
  // These are done in order, and the socket is left unread while too much waits.
  void commit(Work work);
  void call(Call call);
  void then(net::Task reached);
  // A call whose outcome nobody waits for.
  void tidy(std::function<void(dbq::Connection&)> work, bool is_large);
  // Its markers must wait for the feeds from now on.
  void note_receiver() { backlog_->receives = true; }
  // Counts memory kept for it. Returns false, having expelled it, if that passes a limit.
  bool hold(std::size_t bytes);
  void release(std::size_t bytes);

 private:
  static constexpr const char* framing_error = "amqp:connection:framing-error";

  enum class Stage { greeting, entering, serving, closing, ended };

  void greet(int first_byte);
  void start_engine();
  void pump();
  void read();
  void write();
  void tell_links_of_room();
  void keep_time();
  void handle(pn_event_t* event);
  void on_open();
  void on_entered(const std::variant<Seat, Refusal>& outcome);
  void claim_container();
  void start_serving();
  void count_awaiting(std::ptrdiff_t bytes);
  [[nodiscard]] trace::Application application() const;
  void on_attach(pn_link_t* native);
  void on_detach(pn_link_t* native, bool closed);
  void on_session_end(pn_session_t* session);
  void end_links(const Ending& ending);
  void finish(const std::optional<Refusal>& why, const Ending& ending);
  void end(bool gracefully);

  net::Stream stream_;
  net::Timer timer_;
  Arrival arrival_;
  Stage stage_ = Stage::greeting;
  std::optional<Engine> engine_;
  std::optional<Seat> seat_;
  std::shared_ptr<const dbq::Author> author_;
  const std::shared_ptr<Backlog> backlog_ = std::make_shared<Backlog>();
  std::optional<dbq::SoleContainer> sole_container_;
  std::optional<trace::Activity> activity_;
  std::map<pn_link_t*, std::shared_ptr<Link>> links_;

  bool reading_ = false;
  bool writing_ = false;
  bool woken_ = false;
  bool input_ended_ = false;
  int sessions_ = 0;
  std::size_t events_unanswered_ = 0;
  std::size_t bytes_in_store_ = 0;
  std::size_t bytes_held_ = 0;
  std::int64_t bytes_received_ = 0;
  std::int64_t bytes_sent_ = 0;
  const unsigned number_ = ++gateway.connections_made;
  const std::time_t started_ = std::time(nullptr);
};

}  // namespace tpmon::gateway
