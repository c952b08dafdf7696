#pragma once

// The statements of a channel's receiving end.

#include "dbq/pg/connection.hpp"
#include "dbq/pg/ids.hpp"
#include "dbq/pg/report.hpp"

namespace tpmon::dbq {

// One sender's use of a receiving channel.
struct Inflow {
  std::string channel;
  std::string partner;
  std::string user;
  bool vouched = false;     // A QMGRMAP matched the partner's name, which is otherwise only a claim.
  std::int64_t fence = -1;  // The number of its receipt. A batch is refused once that is not the newest.
};

// An empty text is none.
struct Greeting {
  std::string batch;
  std::string pending;
  std::int64_t messages = 0;
  bool reset = false;
};
struct Welcome {
  bool agreed = false;
  int taken = 0;  // Of the batch in doubt.
  std::int64_t messages = 0;
  std::string identity;
};
Welcome greet(Connection& connection, Inflow& inflow, const Greeting& greeting);

struct Batch {
  std::string id;
  std::string headers;
  Array bodies{Array::Of::bytea};
  Array envelopes{Array::Of::bytea};
  std::size_t longest = 0;
  bool use_dead_queue = true;
  std::optional<Seq> spent;  // The message that has had its retries; 0 if none gets any.
};
struct Taken {
  int messages = 0;
  int dead = 0;
  Seq refused = 0;  // The first that was not taken, if any, and why.
  int reason = 0;
  std::string cause;
  bool waits = false;
};
Taken receive_batch(Connection& connection, Inflow& inflow, const Batch& batch);

struct Adverts {
  std::string revision;
  bool shared = false;  // The channel is in one of the clusters.
  std::string queues;   // As JSON; empty if the revision is the known one.
};
Adverts advertise(Connection& connection, const std::string& channel, const Json& clusters,
                  const std::string& known);

void reset_receiver(Connection& connection, const std::string& channel);
// What it remembers of each sender, with MQSC's keywords.
Json receiver_status(Connection& connection, const std::string& channel);

}  // namespace tpmon::dbq
