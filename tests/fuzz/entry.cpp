// libFuzzer's way in. TPMON_FUZZ_TARGET names the target, and its seeds are written to TPMON_FUZZ_CORPUS.
// With no target, it lists them.

#include <cstdlib>
#include <fstream>

#include "target.hpp"

namespace {
bool (*check)(const std::string&) = nullptr;
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*words*/) {
  const char* chosen = std::getenv("TPMON_FUZZ_TARGET");
  const char* corpus = std::getenv("TPMON_FUZZ_CORPUS");
  for (const auto& target : tpmon::fuzz::all_targets()) {
    if (chosen == nullptr) fmt::print("{}\n", target.name);
    if (chosen == nullptr || target.name != chosen) continue;
    check = target.check;
    for (std::size_t i = 0; corpus != nullptr && i < target.seeds.size(); ++i)
      std::ofstream(fmt::format("{}/seed-{}", corpus, i)) << target.seeds[i];
  }
  if (check != nullptr) return 0;
  if (chosen != nullptr) fmt::print(stderr, "There is no target {}.\n", chosen);
  std::exit(chosen == nullptr ? 0 : 2);
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  check({data, size});
  return 0;
}
