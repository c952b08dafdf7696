#pragma once

#include <filesystem>

namespace torture {

// Runs two monitors that forward to a second server, where the service makes a chained commit. Each kind of fault
// strikes at each step, and then each database is restored, `rounds` times. Returns whether every writer's messages
// were served once and in order. `broken` has the home ignore its receipts.
bool torture_forwarding(unsigned seed, int rounds, bool broken, const std::filesystem::path& directory);

}  // namespace torture
