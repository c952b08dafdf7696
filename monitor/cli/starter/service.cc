#include <tpmon/service.hpp>

// Runs once for each message. Its SQL commits together with the message's removal.
TPMON_SERVICE(greet)(tpmon::Transaction& tx, const tpmon::Message& message) {
  const std::string name(message.body());
  if (name == "nobody") throw tpmon::Reject("nobody cannot be greeted");
  tx.exec("INSERT INTO hello.greeted VALUES ($1)", name);
  tx.reply("Hello, " + name + "!");
}
