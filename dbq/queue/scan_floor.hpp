#pragma once

// Where a reader must still look on one queue: the numbers above the highest it has passed, and the gaps below.
// It is pure bookkeeping. The numbered steps are those of dbq/README.md.

#include <deque>
#include <limits>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "dbq/pg/ids.hpp"

namespace tpmon::dbq {

struct Range {
  Seq first = 0;
  Seq last = 0;
  bool operator==(const Range&) const = default;
};

constexpr Seq no_end = std::numeric_limits<Seq>::max() - 1;

struct Snapshot {
  Xid xmax = 0;
  std::vector<Xid> open;  // Ascending.

  // From pg_current_snapshot()'s text, "xmin:xmax:xid,xid".
  static Snapshot parse(std::string_view text);
  [[nodiscard]] bool has_ended(Xid xid) const;
};

// One read: what it asked for, and what one statement told it.
struct Scan {
  std::vector<Range> probed;
  Snapshot snapshot;
  Seq last_drawn = 0;
  std::vector<Seq> found;
  bool cut_short = false;
};

class ScanFloor {
  struct Gap {
    Range range;
    Xid horizon = 0;  // Every possible writer has a lower xid. Zero until the reader's xid is known.
  };

 public:
  // A read probes at most this many gaps, and the tail only when they are all there is.
  static constexpr std::size_t most_probed = 256;

  // How the floor will move if the reader commits. Its size does not depend on the number of gaps.
  class Advance {
   public:
    [[nodiscard]] bool needs_horizon() const { return needs_horizon_; }

   private:
    friend class ScanFloor;
    Seq high_ = 0;
    std::size_t replaced_ = 0;
    std::vector<Gap> kept_;
    std::vector<std::pair<std::vector<Xid>, Gap>> parked_;
    bool needs_horizon_ = false;
  };

  // No message has a number up to `high`, or ever will.
  explicit ScanFloor(Seq high = 0) : high_(high) {}

  [[nodiscard]] std::vector<Range> ranges() const;
  // What ranges() will be after the advance, for a read that travels with the commit.
  [[nodiscard]] std::vector<Range> ranges(const Advance& advance) const;

  // Step 7. If true, a parked gap's writer has ended: discard the scan and read again.
  bool unpark(const Snapshot& snapshot);
  // Steps 3, 5 and 6, for a reader that consumed the first `consumed` messages of the scan.
  [[nodiscard]] Advance plan(const Scan& scan, std::size_t consumed) const;
  // Steps 4 and 8. `own_xid` was first assigned after the scan, to a transaction that has now committed.
  void commit(const Advance& advance, Xid own_xid);

  [[nodiscard]] bool has_gaps() const { return !open_.empty() || !parked_.empty(); }
  // The number up to which there is nothing more to find, if it has no gaps.
  [[nodiscard]] std::optional<Seq> clear_through() const {
    return has_gaps() ? std::nullopt : std::optional(high_);
  }

 private:
  static void keep(Advance& advance, const Gap& gap, bool covered, const Snapshot& snapshot);

  Seq high_;
  std::deque<Gap> open_;                                 // Ascending.
  std::map<std::vector<Xid>, std::vector<Gap>> parked_;  // By their possible writers.
};

}  // namespace tpmon::dbq
