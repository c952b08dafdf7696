#pragma once

// A system with user queues, and a channel that may use them all.

#include <fmt/core.h>

#include "tests/support/proxy.hpp"
#include "tests/support/system.hpp"

namespace tpmon::test {

class ChannelSystem : public System {
 protected:
  void SetUp() override { define("groups: {U: {access: user, queues: {A: {}, SMALL: {capacity: 5}}}}"); }

  // Starts a monitor, and returns the flag that goes through its channel.
  std::string open_channel() {
    const int port = listen_on_loopback().second;
    write("script", fmt::format("DEFINE CHANNEL(APP) CHLTYPE(SVRCONN) MCAUSER(APP)\n"
                                "DEFINE LISTENER(L) TRPTYPE(TCP) IPADDR('127.0.0.1') PORT({}) CONTROL(QMGR)\n"
                                "SET AUTHREC OBJTYPE(QMGR) PRINCIPAL(APP) AUTHADD(CONNECT)\n"
                                "SET AUTHREC OBJTYPE(QUEUE) PROFILE(**) PRINCIPAL(APP) AUTHADD(PUT,GET)\n"
                                "SET AUTHREC OBJTYPE(TOPIC) PROFILE(**) PRINCIPAL(APP) AUTHADD(PUB,SUB,RESUME)",
                                port));
    ok("tpmon runmqsc <script");
    monitor = &start_monitor();
    return fmt::format(" --url amqp://127.0.0.1:{}/APP", port);
  }

  Process* monitor = nullptr;
};

}  // namespace tpmon::test
