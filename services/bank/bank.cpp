// TPC-B's debit-credit as a C++ service. bank.sql has the tables, and the same service in SQL.

#include <cmath>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>
#include <tpmon/service.hpp>

namespace {

struct Order {
  std::int64_t id;
  std::int64_t account;
  std::int64_t teller;
  std::int64_t branch;
  std::int64_t amount;
};

constexpr std::int64_t branches = 4;
constexpr std::int64_t tellers_per_branch = 10;
constexpr double largest_number = 999'999'999'999'999;

Order parse(std::string_view body) {
  const auto json = nlohmann::json::parse(body, nullptr, false);
  const auto field = [&](const std::string& name) {
    const auto value = json.find(name);
    if (value == json.end() || !value->is_number_integer() || std::abs(value->get<double>()) > largest_number) {
      throw tpmon::Reject("the order has no whole number in " + name);
    }
    return value->get<std::int64_t>();
  };
  const Order order{field("id"), field("account"), field("teller"), field("branch"), field("amount")};
  if (order.teller < 1 || order.branch > branches || (order.teller - 1) / tellers_per_branch + 1 != order.branch) {
    throw tpmon::Reject("branch " + std::to_string(order.branch) + " has no teller " +
                        std::to_string(order.teller));
  }
  return order;
}

}  // namespace

TPMON_SERVICE(post)(tpmon::Transaction& tx, const tpmon::Message& message) {
  const Order order = parse(message.body());
  tx.reply_or_reject("there is no account " + std::to_string(order.account),
                     "UPDATE bank.account SET balance = balance + $1 WHERE id = $2 RETURNING balance", order.amount,
                     order.account);
  tx.exec("UPDATE bank.teller SET balance = balance + $1 WHERE id = $2", order.amount, order.teller);
  tx.exec("UPDATE bank.branch SET balance = balance + $1 WHERE id = $2", order.amount, order.branch);
  tx.exec("INSERT INTO bank.history VALUES ($1, $2, $3, $4, $5, now())", order.id, order.account, order.teller,
          order.branch, order.amount);
}

// The same for a whole batch, with one statement that updates each row once.
TPMON_BATCH_SERVICE(post_all)(tpmon::Transaction& tx, const tpmon::Batch& messages) {
  std::vector<std::int64_t> ids;
  std::vector<std::int64_t> accounts;
  std::vector<std::int64_t> tellers;
  std::vector<std::int64_t> amounts;
  for (const tpmon::Message& message : messages) {
    const Order order = parse(message.body());
    ids.push_back(order.id);
    accounts.push_back(order.account);
    tellers.push_back(order.teller);
    amounts.push_back(order.amount);
  }
  const auto balances =
      tx.query("SELECT unnest(bank.post_orders($1, $2, $3, $4))", ids, accounts, tellers, amounts);
  // The monitor halves a batch that fails, so in the end this is about one order.
  if (balances.size() < messages.size()) throw tpmon::Reject("there is no account " + std::to_string(accounts[0]));
  for (std::size_t i = 0; i < messages.size(); ++i) {
    if (messages[i].wants_reply()) tx.reply(messages[i], balances[i].get<std::string>(0));
  }
}
