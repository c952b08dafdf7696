#pragma once

// Commits many clients' work in one transaction, and finds whose it was if that fails.

#include <span>

#include "monitor/gateway/store/work.hpp"

namespace tpmon::gateway {

// In order. It marks each that failed or met a lock, and throws only if the database is lost. Returns the most
// subscriptions that any publication had, if there was one.
std::optional<std::size_t> commit_all(dbq::Pipeline& pipeline, std::span<Work> works);

}  // namespace tpmon::gateway
