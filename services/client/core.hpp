#pragma once

// What a tpmon::Client is made of. The commands use it directly, for the calls that programs are not offered.
// It throws Refused and Error.

#include "services/client/caller.hpp"

namespace tpmon::client {

class Core {
 public:
  Core(const std::string& url, const Options& options);
  Core(const Core&) = delete;
  Core& operator=(const Core&) = delete;
  // Flushes, and ignores a failure.
  ~Core();

  void put(const std::string& queue, std::span<const Message> messages, const Committing& committing = {});
  // Returns whether they were multicast.
  bool publish(const std::string& topic, std::span<const Message> messages, bool all_or_none,
               const Committing& committing = {});
  Message call(const std::string& queue, const Message& request, std::chrono::milliseconds timeout);
  void flush() { publisher_.flush(); }

  [[nodiscard]] std::shared_ptr<ReceiverLink> receive(const std::string& queue) const;
  [[nodiscard]] std::shared_ptr<ReceiverLink> subscribe(const std::string& filter,
                                                        const std::string& durable_name) const;

 private:
  const Options options_;
  const std::shared_ptr<ReconnectingConnection> connection_;
  Publisher publisher_{*connection_, options_.multicast};
  Caller caller_{connection_, publisher_};
};

}  // namespace tpmon::client
