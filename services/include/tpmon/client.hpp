#pragma once

// A client of a queue manager's channel. Link with the CMake target tpmon::client.
//
//   tpmon::Client client("amqp://127.0.0.1:1414/APP");
//   client.put("ORDERS", {"order 17"});
//   client.publish("prices/JPY", {"151.20"});    // by multicast, if the topic says so
//
// One thread at a time may use a client and its receivers.

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>

// NOLINTBEGIN(readability-redundant-member-init): empty braces spare callers a warning for the members that they
// leave out.
namespace tpmon {
namespace client {

// An empty text or a zero time is none.
struct Message {
  std::string body{};
  std::string key{};
  std::string dedup{};
  std::string id{};
  std::string correlation_id{};
  std::string reply_to{};
  std::chrono::milliseconds expiry{0};
  std::map<std::string, std::string> properties{};
  // Labels, which nothing acts on.
  int priority = 4;
  int ccsid = 1208;
  int encoding = 273;
  std::string format{};

  // Set in one that is received.
  std::string topic{};
  std::string sender{};  // By multicast, only what the publisher claims.
  std::chrono::system_clock::time_point put_at{};
  int attempt = 1;
  bool by_multicast = false;
};

struct Options {
  std::string user{};  // In place of the URL's.
  std::string password{};
  // How long it tries to make a lost connection again. By default mqclient.ini says, or it is a minute.
  std::optional<std::chrono::milliseconds> reconnect{};
  bool multicast = true;
  int prefetch = 1;                      // How many of a queue's messages it asks for at once.
  std::string application{};             // Its name in the activity trace; by default the program's.
  std::optional<bool> activity_trace{};  // It counts only under ACTVCONO(ENABLED).
};

// Every call fails with this. `code` is MQ's reason code, or 0 for a wrong URL, file or argument.
struct Failure : std::runtime_error {
  Failure(int its_code, const std::string& text) : std::runtime_error(text), code(its_code) {}
  int code;
};

// A subscriber has missed publications at this point; `count` is 0 if it is unknown. It may go on receiving.
struct Loss : Failure {
  Loss(std::uint64_t its_count, const std::string& text) : Failure(0, text), count(its_count) {}
  std::uint64_t count;
};

class ReceiverLink;

// A queue's messages, or a subscription's.
class Receiver {
 public:
  explicit Receiver(std::shared_ptr<ReceiverLink> receiver) : receiver_(std::move(receiver)) {}

  // The address that it receives from. For a model queue, that is the queue made from it, to give as `reply_to`;
  // a reconnect makes another.
  [[nodiscard]] std::string name() const;

  // Nothing if the time passes first. A queue's receiver waits past that for a lost connection.
  std::optional<Message> get(std::chrono::milliseconds wait = {});
  // Removes the messages that it has given. Any others are delivered again; so are these if it fails with 2003.
  // A subscription that is not durable needs no call.
  void accept();
  // Ends a durable subscription, and discards its messages.
  void unsubscribe();

 private:
  std::shared_ptr<ReceiverLink> receiver_;
};

}  // namespace client

class Client {
 public:
  // amqp[s]://[USER[:PASSWORD]@]HOST[:PORT][,HOST[:PORT]]...[/CHANNEL]
  explicit Client(const std::string& url, const client::Options& options = {});
  Client(Client&& other) noexcept;
  Client& operator=(Client&& other) noexcept;
  // Calls flush(), and ignores its failure.
  ~Client();

  // These return after the commit. A span is one transaction, of at most MAXUMSGS messages.
  void put(const std::string& queue, const client::Message& message) { put(queue, {&message, 1}); }
  void put(const std::string& queue, std::span<const client::Message> messages);
  // The same, unless the topic is multicast. With `all_or_none`, such a topic refuses them.
  void publish(const std::string& topic, const client::Message& message) { publish(topic, {&message, 1}); }
  void publish(const std::string& topic, std::span<const client::Message> messages, bool all_or_none = false);
  // Returns once what it has multicast has had its time for repair, and the queue manager has any copies.
  void flush();

  // Puts a request and returns its reply, whose property `status` is ok, rejected, failed or duplicate. If the time
  // passes first it fails with 2033, and says where the request is. That may still run.
  client::Message call(const std::string& queue, const client::Message& request,
                       std::chrono::milliseconds timeout = std::chrono::seconds(30));

  client::Receiver receive(const std::string& queue);
  // With a name it is durable, and is resumed if it exists.
  client::Receiver subscribe(const std::string& filter, const std::string& durable_name = {});

  // For a program that has one receiver to a queue. accept() covers every queue.
  std::optional<client::Message> get(const std::string& queue, std::chrono::milliseconds wait = {});
  void accept();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace tpmon
// NOLINTEND(readability-redundant-member-init)
