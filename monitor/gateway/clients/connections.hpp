#pragma once

// The gateway's connections, and the limits on their number.

#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/amqp/mq_reason.hpp"
#include "definitions/mqsc/kinds.hpp"

namespace tpmon::gateway {

class Client;

class Connections {
 public:
  // It raises the process's limit on open files as far as it may, and keeps within it.
  Connections();

  // When too many are waiting to be admitted, the address with the most loses its oldest. So a flood of silent
  // connections does not keep out a client that speaks.
  void add(const std::shared_ptr<Client>& client);
  // Counts it against its channel, unless a limit forbids.
  std::optional<Refusal> seat(Client& client, const mqsc::Object& channel);
  void remove(Client& client);

  [[nodiscard]] std::vector<std::shared_ptr<Client>> all() const;
  [[nodiscard]] std::size_t size() const { return members_.size(); }

 private:
  using Quota = std::pair<std::string, std::string>;  // A channel, and an address or none.
  struct Member {
    std::shared_ptr<Client> client;
    std::optional<std::string> channel;
  };

  void stop_waiting(Client& client);

  std::size_t most_seated_;
  std::size_t most_waiting_;
  std::map<Client*, Member> members_;
  std::map<std::string, std::list<Client*>> waiting_;  // By address, the oldest first.
  std::size_t seated_ = 0;
  std::map<Quota, std::int64_t> instances_;
};

}  // namespace tpmon::gateway
