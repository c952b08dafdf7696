#pragma once

// The commands' side of --url, over the client library.

#include "dbq/load/loader.hpp"
#include "dbq/queue/getter.hpp"
#include "monitor/cli/context.hpp"

namespace tpmon::cli {

inline const Option url_option{"--url", "URL", "go through a channel: amqp[s]://[USER@]HOST:PORT/CHANNEL"};
inline const Option reconnect_option{"--reconnect", "SECONDS",
                                     "with --url, how long to try a lost connection; default 60"};
inline const Option no_multicast_option{"--no-multicast", "", "with --url, always go through the queue manager"};

dbq::Loaded load_remotely(const Context& context, const dbq::Load& request, dbq::LoadWatch& watch);
// Sends a record as a call, and shows its reply. Throws Error(Reason::not_yet) if none comes.
using CallOne = std::function<void(const dbq::Record&, const dbq::Shown&)>;
void call_remotely(const Context& context, const dbq::Load& request,
                   const std::function<void(const CallOne&)>& make_calls);
void get_remotely(const Context& context, const dbq::GetRequest& request, const dbq::Shown& shown);

struct Listening {
  std::string filter;
  std::optional<std::string> durable_name;
  std::int64_t most = INT64_MAX;
  std::function<void()> on_subscribed;
  // How long the next wait may be. Nothing once it should stop.
  std::function<std::optional<std::chrono::milliseconds>(bool found_none)> patience;
};
// Returns whether nothing was lost.
bool listen_remotely(const Context& context, const Listening& listening, const dbq::Shown& shown,
                     const dbq::LineRule* lines);
void unsubscribe_remotely(const Context& context, const Listening& listening);

}  // namespace tpmon::cli
