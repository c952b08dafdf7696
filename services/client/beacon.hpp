#pragma once

// The link on which the queue manager says whether and how a topic is multicast, and hears this client's counts.

#include "services/client/line.hpp"
#include "services/client/multicast/terms.hpp"

namespace tpmon::client {

class Beacon final : public Attachment {
 public:
  Beacon(const Line& line, std::string name, std::string topic, bool publishes)
      : line_(line), name_(std::move(name)), topic_(std::move(topic)), publishes_(publishes) {}

  void serve(Wire& wire) override;
  void forget() override { link_ = nullptr; }
  void close(Wire& wire);

  // The last that it was told. Nothing if the topic is not multicast.
  std::optional<multicast::Terms> terms;
  std::optional<Refused> refusal;
  std::uint64_t messages = 0;
  std::uint64_t lost = 0;

 private:
  void attach(Wire& wire);
  void report(Wire& wire);

  const Line& line_;
  const std::string name_;
  const std::string topic_;
  const bool publishes_;
  pn_link_t* link_ = nullptr;
  Clock::time_point reported_at_;
};

}  // namespace tpmon::client
