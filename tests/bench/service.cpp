// The benchmark's services for tpmon. The monitor runs in the trial's directory.

#include <csignal>
#include <tpmon/service.hpp>

#include "tally.hpp"

namespace {

bench::Tally& tally() {
  static bench::Tally& mapped = bench::Tally::in(".");
  return mapped;
}

}  // namespace

TPMON_SERVICE(count)(tpmon::Transaction& /*tx*/, const tpmon::Message& message) {
  tally().add(message.body());
}

TPMON_BATCH_SERVICE(count_all)(tpmon::Transaction& /*tx*/, const tpmon::Batch& messages) {
  for (const tpmon::Message& message : messages) tally().add(message.body());
}

TPMON_SERVICE(stamp)(tpmon::Transaction& /*tx*/, const tpmon::Message& message) {
  bench::note_latency(".", message.body());
  tally().add(message.body());
}

TPMON_SERVICE(crash)(tpmon::Transaction& /*tx*/, const tpmon::Message& /*message*/) {
  std::raise(SIGSEGV);
}

TPMON_SERVICE(by_key)(tpmon::Transaction& /*tx*/, const tpmon::Message& message) {
  bench::serve_by_key(".", tally(), message.key(), message.body());
}
