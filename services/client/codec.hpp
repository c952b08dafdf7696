#pragma once

// Between a client's messages and AMQP's. These throw Error(Reason::usage).

#include <tpmon/client.hpp>

namespace tpmon::client {

// Its `sender` and `put_at` go too.
std::string encode(const std::string& address, const Message& message, bool is_call = false);
// `marks_a_miss` learns whether it is the queue manager's word that publications were lost.
Message decode(std::string_view bytes, bool* marks_a_miss = nullptr);

}  // namespace tpmon::client
