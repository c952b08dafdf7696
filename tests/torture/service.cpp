// The torture's C++ services.

#include <filesystem>
#include <fstream>
#include <tpmon/service.hpp>

// The message NAME/crash takes its worker down, the first time.
TPMON_SERVICE(serve)(tpmon::Transaction& tx, const tpmon::Message& message) {
  const char* sql = "SELECT apply_one($1, $2, $3, $4)";
  if (message.seq() % 2 == 0) {
    tx.exec(sql, message.queue(), message.key(), message.body(), message.attempt());
  } else {
    tx.query(sql, message.queue(), message.key(), message.body(), message.attempt());
  }
  if (message.body().ends_with("/crash") &&
      std::filesystem::create_directories("crashed/" + std::string(message.body()))) {
    std::ofstream("crashes", std::ios::app) << message.queue() << ' ' << message.seq() << '\n';
    std::abort();
  }
}

// A tenth of the messages fail after their chained commit, which must not run them again.
TPMON_SERVICE(chain)(tpmon::Transaction& tx, const tpmon::Message& message) {
  tx.exec("INSERT INTO effect (body) VALUES ($1)", message.body());
  tx.chained_commit();
  tx.exec("INSERT INTO sequel (body) VALUES ($1)", message.body());
  if (message.body().ends_with('7')) throw tpmon::Rollback("failed on purpose");
}
