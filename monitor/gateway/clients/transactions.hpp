#pragma once

// A connection's local transactions. Each is kept in memory until its commit, so the database never waits for one.

#include "monitor/gateway/clients/distributor.hpp"
#include "monitor/gateway/conditions.hpp"

namespace tpmon::gateway {

class Client;

constexpr std::uint64_t transactional_state = 0x34;
// From a delivery's remote state.
std::optional<std::string> transaction_of(pn_delivery_t* delivery);

class Transactions {
 public:
  explicit Transactions(Client& client) : client_(client) {}

  // Nothing if the connection has too many.
  std::optional<std::string> declare();
  // Returns the refusal, whether given or its own. After one, the transaction can only roll back.
  std::optional<Refusal> put(const std::string& id, dbq::Sent sent, std::optional<Refusal> refusal);
  void settle(const std::string& id, Settlement settlement);

  void commit(const std::string& id, const std::function<void(const std::optional<Refusal>&)>& done);
  // With a fault, the messages that it had taken count as having failed.
  void roll_back(const std::string& id, const std::optional<std::string>& fault);

 private:
  struct Open {
    Work work;
    std::size_t bytes = 0;
    std::optional<Refusal> doom;
  };

  std::optional<Refusal> check_size(const Open& open) const;
  void give_back(std::vector<Settlement> settlements, const std::optional<std::string>& fault);

  Client& client_;
  std::map<std::string, Open> open_;
  std::uint64_t declared_ = 0;
};

}  // namespace tpmon::gateway
