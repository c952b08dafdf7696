#include <tpmon/client.hpp>

#include "services/client/publisher.hpp"
#include "services/client/tap.hpp"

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

const std::string& checked(const std::string& name) {
  if (name.find('\0') != std::string::npos) throw Error(Reason::usage, "a name holds a NUL byte");
  // Its link could not be attached within a frame.
  if (name.size() > 10'240) throw Refused(MqReason::topic_string_error, "a name is longer than 10240 bytes");
  return name;
}

}  // namespace

std::string client::Receiver::name() const {
  return outwardly([&] { return tap_->name(); });
}

std::optional<client::Message> client::Receiver::get(std::chrono::milliseconds wait) {
  return outwardly([&] { return tap_->get(wait); });
}

void client::Receiver::accept() {
  outwardly([&] { tap_->accept(); });
}

void client::Receiver::unsubscribe() {
  outwardly([&] { tap_->unsubscribe(); });
}

class Client::State {
 public:
  State(const std::string& url, const client::Options& its_options)
      : options(its_options), line(std::make_shared<client::Line>(client::settings_for(url, its_options))) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() {
    try {
      publisher.flush();
    } catch (const Error&) {
      // A program that wants to know calls flush() itself.
    }
  }

  const client::Options options;
  const std::shared_ptr<client::Line> line;
  client::Publisher publisher{*line, options.multicast};
  std::map<std::string, std::shared_ptr<client::Tap>> taps;  // For get().
  bool backed_out = false;

  [[nodiscard]] std::shared_ptr<client::Tap> tap_on(const std::string& queue) const {
    return std::make_shared<client::Tap>(
        line, client::Source{.name = checked(queue), .prefetch = std::max(1, options.prefetch)});
  }
};

Client::Client(const std::string& url, const client::Options& options)
    : state_(outwardly([&] { return std::make_unique<State>(url, options); })) {}
Client::Client(Client&& other) noexcept = default;
Client& Client::operator=(Client&& other) noexcept = default;
Client::~Client() = default;

void Client::put(const std::string& queue, std::span<const client::Message> messages) {
  outwardly([&] { state_->publisher.put(checked(queue), messages); });
}

void Client::publish(const std::string& topic, std::span<const client::Message> messages, bool all_or_none) {
  outwardly([&] { state_->publisher.publish(checked(topic), messages, all_or_none); });
}

void Client::flush() {
  outwardly([&] { state_->publisher.flush(); });
}

client::Receiver Client::receive(const std::string& queue) {
  return outwardly([&] { return client::Receiver(state_->tap_on(queue)); });
}

client::Receiver Client::subscribe(const std::string& filter, const std::string& durable_name) {
  return outwardly([&] {
    const client::Source source{checked(filter), true, checked(durable_name), state_->options.multicast,
                                std::max(256, state_->options.prefetch)};
    return client::Receiver(std::make_shared<client::Tap>(state_->line, source));
  });
}

std::optional<client::Message> Client::get(const std::string& queue, std::chrono::milliseconds wait) {
  return outwardly([&] {
    if (!state_->taps.contains(queue)) state_->taps.emplace(queue, state_->tap_on(queue));
    try {
      return state_->taps.at(queue)->get(wait);
    } catch (const Refused&) {
      // The next call attaches anew.
      state_->backed_out |= state_->taps.extract(queue).mapped()->owes_accept();
      throw;
    }
  });
}

void Client::accept() {
  outwardly([&] {
    for (auto& [queue, tap] : state_->taps) {
      try {
        tap->accept();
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
