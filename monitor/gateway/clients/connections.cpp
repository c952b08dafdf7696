#include "monitor/gateway/clients/connections.hpp"

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>

#include "monitor/gateway/clients/client.hpp"
#include "monitor/gateway/limits.hpp"

namespace tpmon::gateway {

Connections::Connections() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  // The last tenth is for the database, the listeners and the connections that are closing.
  most_waiting_ = std::min<std::size_t>(limits::unadmitted_connections, files.rlim_cur / 10 * 2);
  most_seated_ = std::min<std::size_t>(limits::connections, files.rlim_cur / 10 * 7);
}

void Connections::add(const std::shared_ptr<Client>& client) {
  if (members_.size() - seated_ >= most_waiting_) {
    const auto most = std::ranges::max_element(waiting_, {}, [](const auto& each) { return each.second.size(); });
    most->second.front()->drop(fmt::format("more than {} connections were waiting to be admitted", most_waiting_));
  }
  members_[client.get()] = {client};
  waiting_[client->address().text].push_back(client.get());
}

void Connections::stop_waiting(Client& client) {
  const auto same_address = waiting_.find(client.address().text);
  same_address->second.erase(std::ranges::find(same_address->second, &client));
  if (same_address->second.empty()) waiting_.erase(same_address);
}

std::optional<Refusal> Connections::seat(Client& client, const mqsc::Object& channel) {
  const auto full = [](const std::string& why) { return Refusal{MqReason::channel_not_available, why}; };
  const auto count = [&](const Quota& quota) { return instances_.contains(quota) ? instances_.at(quota) : 0; };
  if (seated_ >= most_seated_) return full(fmt::format("the monitor has its {} connections", most_seated_));
  if (count({channel.name, ""}) >= channel.number("MAXINST"))
    return full(fmt::format("channel {} has its MAXINST({})", channel.name, channel["MAXINST"]));
  if (count({channel.name, client.address().text}) >= channel.number("MAXINSTC"))
    return full(
        fmt::format("channel {} has its MAXINSTC({}) from this address", channel.name, channel["MAXINSTC"]));
  stop_waiting(client);
  members_.at(&client).channel = channel.name;
  ++seated_;
  for (const std::string& address : {std::string(), client.address().text}) ++instances_[{channel.name, address}];
  return std::nullopt;
}

void Connections::remove(Client& client) {
  const auto member = members_.extract(&client);
  const std::optional<std::string>& channel = member.mapped().channel;
  if (!channel) return stop_waiting(client);
  --seated_;
  for (const std::string& address : {std::string(), client.address().text}) {
    if (--instances_[{*channel, address}] == 0) instances_.erase({*channel, address});
  }
}

std::vector<std::shared_ptr<Client>> Connections::all() const {
  std::vector<std::shared_ptr<Client>> clients;
  clients.reserve(members_.size());
  for (const auto& [key, member] : members_) clients.push_back(member.client);
  return clients;
}

}  // namespace tpmon::gateway
