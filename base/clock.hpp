#pragma once

#include <chrono>

namespace tpmon {

using Clock = std::chrono::steady_clock;

}  // namespace tpmon
