// A service that runs libpqxx code, which knows nothing of tpmon, in the transaction that removes the message.
//
//   g++ -std=c++20 -shared -fPIC -o libledger.so ledger.cpp $(pkg-config --cflags --libs tpmon libpqxx libpq)

#include <tpmon/pqxx.hpp>

namespace {

long long record_payment(pqxx::transaction_base& work, const std::string& payment) {
  const pqxx::result made = work.exec(
      "INSERT INTO ledger (account, amount) SELECT account, amount FROM json_populate_record(NULL::ledger, " +
      work.quote(payment) + ") RETURNING entry");
  return made[0][0].as<long long>();
}

}  // namespace

TPMON_SERVICE(post)(tpmon::Transaction& tx, const tpmon::Message& message) {
  tpmon::PqxxTransaction work(tx);
  tx.reply(std::to_string(record_payment(work, std::string(message.body()))));
}
