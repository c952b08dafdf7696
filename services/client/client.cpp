#include <tpmon/client.hpp>

#include "services/client/core.hpp"

namespace tpmon {
namespace {

// The program sees only the header's exceptions.
template <class Call>
auto outwardly(Call call) {
  try {
    return call();
  } catch (const Refused& refused) {
    throw client::Failure(static_cast<int>(refused.code), refused.what());
  } catch (const Error& error) {
    throw client::Failure(0, error.what());
  }
}

}  // namespace

std::string client::Receiver::name() const {
  return outwardly([&] { return receiver_->name(); });
}

std::optional<client::Message> client::Receiver::get(std::chrono::milliseconds wait) {
  return outwardly([&] { return receiver_->get(wait); });
}

void client::Receiver::accept() {
  outwardly([&] { receiver_->accept(); });
}

void client::Receiver::unsubscribe() {
  outwardly([&] { receiver_->unsubscribe(); });
}

class Client::State : public client::Core {
 public:
  using Core::Core;

  std::map<std::string, std::shared_ptr<client::ReceiverLink>> receivers;  // For get().
  bool backed_out = false;
};

Client::Client(const std::string& url, const client::Options& options)
    : state_(outwardly([&] { return std::make_unique<State>(url, options); })) {}
Client::Client(Client&& other) noexcept = default;
Client& Client::operator=(Client&& other) noexcept = default;
Client::~Client() = default;

void Client::put(const std::string& queue, std::span<const client::Message> messages) {
  outwardly([&] { state_->put(queue, messages); });
}

void Client::publish(const std::string& topic, std::span<const client::Message> messages, bool all_or_none) {
  outwardly([&] { state_->publish(topic, messages, all_or_none); });
}

client::Message Client::call(const std::string& queue, const client::Message& request,
                             std::chrono::milliseconds timeout) {
  return outwardly([&] { return state_->call(queue, request, timeout); });
}

void Client::flush() {
  outwardly([&] { state_->flush(); });
}

client::Receiver Client::receive(const std::string& queue) {
  return outwardly([&] { return client::Receiver(state_->receive(queue)); });
}

client::Receiver Client::subscribe(const std::string& filter, const std::string& durable_name) {
  return outwardly([&] { return client::Receiver(state_->subscribe(filter, durable_name)); });
}

std::optional<client::Message> Client::get(const std::string& queue, std::chrono::milliseconds wait) {
  return outwardly([&] {
    if (!state_->receivers.contains(queue)) state_->receivers.emplace(queue, state_->receive(queue));
    try {
      return state_->receivers.at(queue)->get(wait);
    } catch (const Refused&) {
      // The next call attaches anew.
      state_->backed_out |= state_->receivers.extract(queue).mapped()->owes_accept();
      throw;
    }
  });
}

void Client::accept() {
  outwardly([&] {
    for (auto& [queue, receiver] : state_->receivers) {
      try {
        receiver->accept();
      } catch (const Refused& refused) {
        if (refused.code != MqReason::backed_out) throw;
        state_->backed_out = true;
      }
    }
    if (std::exchange(state_->backed_out, false))
      throw Refused(MqReason::backed_out, "a link was lost, so some of the messages may be delivered again");
  });
}

}  // namespace tpmon
