#include "services/client/multicast/session.hpp"

#include <arpa/inet.h>
#include <fcntl.h>
#include <fmt/core.h>

#include <filesystem>
#include <map>
#include <mutex>
#include <random>

#include "base/amqp/mq_reason.hpp"
#include "services/client/multicast/packet_filter.hpp"

namespace tpmon::multicast {
namespace {

std::uint64_t random_id() {
  std::random_device dice;
  return std::uint64_t{dice()} << 32U | (1 + dice() % (UINT32_MAX - 1));
}

// This process's sockets that are bound to the group, by their cookies.
std::map<std::uint64_t, int> sockets_on(const sockaddr_in& group) {
  std::map<std::uint64_t, int> found;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", ignored)) {
    const int descriptor = std::stoi(entry.path().filename());
    sockaddr_in own{};
    socklen_t size = sizeof own;
    std::uint64_t cookie = 0;
    socklen_t cookie_size = sizeof cookie;
    if (getsockname(descriptor, reinterpret_cast<sockaddr*>(&own), &size) == 0 && own.sin_family == AF_INET &&
        own.sin_port == group.sin_port && own.sin_addr.s_addr == group.sin_addr.s_addr &&
        getsockopt(descriptor, SOL_SOCKET, SO_COOKIE, &cookie, &cookie_size) == 0)
      found[cookie] = descriptor;
  }
  return found;
}

bool set_option(int socket, int level, int option, int value) {
  return setsockopt(socket, level, option, &value, sizeof value) == 0;
}

std::mutex one_at_a_time;

}  // namespace

Session::Session(const Group& group, const std::function<bool(NormInstanceHandle, NormSessionHandle)>& start)
    : id(random_id()),
      instance_(nullptr, NormDestroyInstance),
      group_{AF_INET, htons(group.port), {inet_addr(group.address.c_str())}} {
  const auto require = [&](bool holds) {
    if (holds) return;
    throw Refused(
        MqReason::group_address_error,
        fmt::format(
            "cannot use group {}, port {}, on interface {}; Interface under Multicast: in mqclient.ini names one",
            group.address, group.port, group.interface));
  };
  const std::lock_guard lock(one_at_a_time);
  // It would write to standard error about each bad packet.
  NormSetDebugLevel(0);
  instance_.reset(NormCreateInstance());
  require(instance_ != nullptr);
  // So that it reads nothing before the packet filter is on.
  const auto suspended = suspend();
  const auto earlier = sockets_on(group_);
  session_ = NormCreateSession(instance_.get(), group.address.c_str(), group.port, static_cast<NormNodeId>(id));
  require(session_ != NORM_SESSION_INVALID);
  // One socket, bound to the group, which no other address can reach.
  NormSetRxPortReuse(session_, true, group.address.c_str());
  NormSetTxPort(session_, group.port, true);
  NormSetMulticastLoopback(session_, true);
  NormSetTTL(session_, static_cast<unsigned char>(group.hops));
  require(NormSetMulticastInterface(session_, group.interface.c_str()) && start(instance_.get(), session_));
  NormSetRxSocketBuffer(session_, 4 << 20);

  // NORM does not show its socket.
  for (const auto& [cookie, descriptor] : sockets_on(group_))
    socket_ = earlier.contains(cookie) ? socket_ : descriptor;
  // The option keeps out the group's packets on other interfaces.
  require(sift_for_norm(socket_) && set_option(socket_, IPPROTO_IP, IP_MULTICAST_ALL, 0));
  fcntl(socket_, F_SETFD, FD_CLOEXEC);
  for (int unsifted = 0; unsifted < 100'000 && recv(socket_, nullptr, 0, MSG_DONTWAIT) >= 0;) ++unsifted;
}

std::optional<NormEvent> Session::next_event() {
  NormEvent event{};
  return NormGetNextEvent(instance_.get(), &event, false) ? std::optional(event) : std::nullopt;
}

std::shared_ptr<const void> Session::suspend() const {
  NormSuspendInstance(instance_.get());
  return {instance_.get(), NormResumeInstance};
}

void Session::send_datagram(std::string_view bytes) const {
  sendto(socket_, bytes.data(), bytes.size(), MSG_DONTWAIT, reinterpret_cast<const sockaddr*>(&group_),
         sizeof group_);
}

Descriptor Session::open_for_beats() const {
  const std::lock_guard lock(one_at_a_time);
  Descriptor beats(socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), "make a socket");
  ip_mreq membership{group_.sin_addr};
  socklen_t size = sizeof membership.imr_interface;
  if (!sift_for_beats(beats.get()) || !set_option(beats.get(), SOL_SOCKET, SO_REUSEADDR, 1) ||
      !set_option(beats.get(), SOL_SOCKET, SO_REUSEPORT, 1) ||
      !set_option(beats.get(), IPPROTO_IP, IP_MULTICAST_ALL, 0) ||
      bind(beats.get(), reinterpret_cast<const sockaddr*>(&group_), sizeof group_) != 0 ||
      getsockopt(socket_, IPPROTO_IP, IP_MULTICAST_IF, &membership.imr_interface, &size) != 0 ||
      setsockopt(beats.get(), IPPROTO_IP, IP_ADD_MEMBERSHIP, &membership, sizeof membership) != 0)
    throw Refused(MqReason::group_address_error, std::string("cannot join the group: ") + std::strerror(errno));
  return beats;
}

}  // namespace tpmon::multicast
