#pragma once

// The workload. Each of these is a thread, and returns once the rig is finishing.

#include "rig.hpp"

namespace torture {

// Transactions of a few puts, which commit, roll back or linger. A careful writer resends after a lost COMMIT.
void write_transactions(Rig& rig, Dice dice, const std::string& name, bool careful);
// Files through `tpmon put --job`, which is killed and run again.
void load_files(Rig& rig, Dice dice);
// Skips the head of each key that has reached the rollback limit, and releases the other held keys.
void free_held_keys(Rig& rig);
// The same, again and again.
void tend_held_keys(Rig& rig, Dice dice);
// Stops, skips, inhibits, holds, replays and applies, and starts what a crash has stopped.
void operate(Rig& rig, Dice dice);

}  // namespace torture
