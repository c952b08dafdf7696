#pragma once

// HTTP/1.1 on one port. It belongs to the loop's thread.

#include <list>
#include <map>

#include "base/endpoint.hpp"
#include "monitor/net/network.hpp"

namespace tpmon::console {

struct Request {
  std::string method;                          // GET for a HEAD.
  std::string path;                            // Without its query.
  std::map<std::string, std::string> headers;  // By their names in lower case.
  std::string body;
  std::string peer;
  bool secure = false;

  [[nodiscard]] std::string header(const std::string& name) const {
    return headers.contains(name) ? headers.at(name) : "";
  }
};

struct Response {
  int status = 200;
  std::string body;
  std::string type = "text/plain; charset=utf-8";
};

// To be called once, at any time.
using Reply = std::function<void(Response)>;
using Handler = std::function<void(const Request&, const Reply&)>;

class HttpPort {
 public:
  // It tries each second until it can listen. `tls` may be null.
  HttpPort(net::Loop& loop, std::string what, Endpoint place, ssl_ctx_st* tls, Handler handler);

 private:
  class Visit;
  void listen();
  void accept(net::Stream stream);

  net::Loop& loop_;
  const std::string what_;
  const Endpoint place_;
  ssl_ctx_st* tls_;
  Handler handler_;
  net::Timer retry_{loop_};
  std::string problem_;
  std::vector<net::Acceptor> acceptors_;
  std::list<std::shared_ptr<Visit>> visits_;  // The one that has gone longest without a request is first.
};

}  // namespace tpmon::console
