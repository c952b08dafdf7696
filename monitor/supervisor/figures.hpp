#pragma once

// Turns the worker's running counts into figures for each minute, which tpmon stats reads from the database.

#include <array>
#include <map>
#include <string>
#include <vector>

#include "dbq/pg/connection.hpp"
#include "monitor/worker/tallies.hpp"

namespace tpmon::supervisor {

class FigureKeeper {
 public:
  explicit FigureKeeper(worker::Tallies& tallies) : tallies_(tallies) {}

  // Adds what has happened since the last call to this minute's figures.
  void gather();
  // What cannot be stored now is stored by a later call. It throws only if the connection is lost.
  void store(dbq::Connection& connection);

 private:
  static constexpr std::size_t kinds_of_count = 9;
  using Counts = std::array<std::uint64_t, kinds_of_count>;
  using Minute = std::chrono::sys_time<std::chrono::minutes>;
  struct Figures {
    Counts counts{};
    std::uint64_t longest_wait_us = 0;
    std::uint64_t longest_service_us = 0;
    bool is_stored = false;
  };
  static Counts counts_of(const worker::Tally& tally);

  worker::Tallies& tallies_;
  std::string run_;
  Minute minute_;
  std::vector<Counts> gathered_;                               // By the place of each tally.
  std::map<std::pair<Minute, std::size_t>, Figures> figures_;  // This minute's, and those that are not stored yet.
};

}  // namespace tpmon::supervisor
