#include "services/client/core.hpp"

namespace tpmon::client {
namespace {

const std::string& checked(const std::string& name) {
  if (name.find('\0') != std::string::npos) throw Error(Reason::usage, "a name holds a NUL byte");
  // Its link could not be attached within a frame.
  if (name.size() > 10'240) throw Refused(MqReason::topic_string_error, "a name is longer than 10240 bytes");
  return name;
}

}  // namespace

Core::Core(const std::string& url, const Options& options)
    : options_(options), connection_(std::make_shared<ReconnectingConnection>(settings_for(url, options))) {}

Core::~Core() {
  try {
    flush();
  } catch (const Error&) {
    // A program that wants to know calls flush() itself.
  }
}

void Core::put(const std::string& queue, std::span<const Message> messages, const Committing& committing) {
  publisher_.put(checked(queue), messages, committing);
}

bool Core::publish(const std::string& topic, std::span<const Message> messages, bool all_or_none,
                   const Committing& committing) {
  return publisher_.publish(checked(topic), messages, all_or_none, committing);
}

Message Core::call(const std::string& queue, const Message& request, std::chrono::milliseconds timeout) {
  return caller_.call(checked(queue), request, timeout);
}

std::shared_ptr<ReceiverLink> Core::receive(const std::string& queue) const {
  return std::make_shared<ReceiverLink>(connection_,
                                        Source{.name = checked(queue), .prefetch = std::max(1, options_.prefetch)});
}

std::shared_ptr<ReceiverLink> Core::subscribe(const std::string& filter, const std::string& durable_name) const {
  return std::make_shared<ReceiverLink>(connection_, Source{checked(filter), true, checked(durable_name),
                                                            options_.multicast, std::max(256, options_.prefetch)});
}

}  // namespace tpmon::client
