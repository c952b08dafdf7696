#pragma once

namespace tpmon {

enum class LogFormat { text, json };

}  // namespace tpmon
