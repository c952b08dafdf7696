#pragma once

// What a client's URL, its options and mqclient.ini come to.

#include <tpmon/client.hpp>

#include "base/endpoint.hpp"

namespace tpmon::client {

struct Settings {
  std::vector<Endpoint> endpoints;
  std::string channel;
  bool tls = false;
  std::string user;
  std::string password;
  std::map<std::string, std::string> properties;
  std::string keys;  // The directory of ca.crt, tls.crt and tls.key.
  std::chrono::milliseconds reconnect = std::chrono::minutes(1);

  std::string interface;  // For multicast. Empty for the one that reaches the queue manager.
  int hops = 1;
  std::int64_t kilobits_a_second = 100'000;
};

// Throws Error. The file is $MQCLNTCF, or mqclient.ini if the current directory has one.
Settings settings_for(const std::string& url, const Options& options);

}  // namespace tpmon::client
