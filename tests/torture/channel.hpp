#pragma once

#include <filesystem>

namespace torture {

// Runs two queue managers with a server each, and strikes each kind of fault at each step of a batch, `rounds`
// times. Returns whether every writer's messages arrived once and in order. `broken` has the receiver forget its
// receipts.
bool torture_channel(unsigned seed, int rounds, bool broken, const std::filesystem::path& directory);

}  // namespace torture
