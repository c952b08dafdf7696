#pragma once

#include <chrono>
#include <optional>
#include <span>

#include "services/runtime/transaction.hpp"

namespace tpmon::services {

// A batch ends early once it has run this long, so that its locks and its commit are not held back.
constexpr std::chrono::milliseconds longest_batch{250};

// How long a queue's messages have been taking; unknown at first.
using Pace = std::optional<std::chrono::nanoseconds>;

// Serves messages, in order, in the transaction that the reader has begun, and ends that transaction.
Outcome run_batch(const Service& service, const definitions::Service& settings, dbq::QueueReader& reader,
                  std::span<const dbq::Message> messages, Host& host, Pace& pace);

}  // namespace tpmon::services
