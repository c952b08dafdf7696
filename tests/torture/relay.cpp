#include "relay.hpp"

#include <arpa/inet.h>
#include <poll.h>

#include <algorithm>

#include "tests/support/proxy.hpp"

namespace torture {

using tpmon::Descriptor;

Relay::Relay(int receiver_port)
    : receiver_port_(receiver_port),
      listener_(tpmon::test::listen_on_loopback()),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void Relay::run(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    pollfd caller{listener_.first.get(), POLLIN, 0};
    const bool called = poll(&caller, 1, 1) > 0;
    const std::lock_guard lock(mutex_);
    if (called) {
      Link link{{Descriptor(accept4(caller.fd, nullptr, nullptr, SOCK_CLOEXEC), "accept"),
                 Descriptor(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket")}};
      const sockaddr_in far{AF_INET, htons(static_cast<std::uint16_t>(receiver_port_)), {htonl(INADDR_LOOPBACK)}};
      if (connect(link.ends[1].get(), reinterpret_cast<const sockaddr*>(&far), sizeof far) == 0)
        links_.push_back(std::move(link));
    }
    links_.remove_if([&](Link& link) { return !pass(link, to_receiver) || !pass(link, to_sender); });
  }
}

// Returns whether the link is still open.
bool Relay::pass(Link& link, int direction) {
  std::array<char, 65'536> room{};
  const ssize_t size = recv(link.ends.at(direction).get(), room.data(), room.size(), MSG_DONTWAIT);
  if (size == 0 || (size < 0 && errno != EAGAIN)) return false;
  std::string& waiting = link.waiting.at(direction);
  waiting.append(room.data(), std::max<ssize_t>(0, size));
  const std::size_t most = held_ == direction ? std::min(allowance_, waiting.size()) : waiting.size();
  const auto sent = std::max<ssize_t>(
      0, send(link.ends.at(1 - direction).get(), waiting.data(), most, MSG_DONTWAIT | MSG_NOSIGNAL));
  waiting.erase(0, sent);
  if (held_ == direction) allowance_ -= sent;
  return true;
}

void Relay::hold(Direction direction, std::size_t allowance) {
  const std::lock_guard lock(mutex_);
  held_ = direction;
  allowance_ = allowance;
}

bool Relay::holds_any() {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(links_, [&](const Link& link) { return !link.waiting.at(held_).empty(); });
}

void Relay::cut() {
  const std::lock_guard lock(mutex_);
  links_.clear();
}

void Relay::strand() {
  const std::lock_guard lock(mutex_);
  for (const Link& link : links_) shutdown(link.ends[0].get(), SHUT_RDWR);
  stranded_.splice(stranded_.end(), links_);
}

void Relay::deliver_late() {
  const std::lock_guard lock(mutex_);
  for (const Link& link : stranded_) {
    send(link.ends[1].get(), link.waiting[0].data(), link.waiting[0].size(), MSG_NOSIGNAL);
    // Until the receiver has acted on it, or has had a moment to.
    std::array<char, 65'536> room{};
    recv(link.ends[1].get(), room.data(), room.size(), MSG_DONTWAIT);
    pollfd answer{link.ends[1].get(), POLLIN, 0};
    poll(&answer, 1, 200);
  }
  stranded_.clear();
}

}  // namespace torture
