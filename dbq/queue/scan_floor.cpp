#include "dbq/queue/scan_floor.hpp"

#include <algorithm>
#include <charconv>

namespace tpmon::dbq {

Snapshot Snapshot::parse(std::string_view text) {
  Snapshot snapshot;
  text.remove_prefix(text.find(':') + 1);
  const char* next = std::from_chars(text.begin(), text.end(), snapshot.xmax).ptr + 1;
  while (next < text.end()) next = std::from_chars(next, text.end(), snapshot.open.emplace_back()).ptr + 1;
  return snapshot;
}

bool Snapshot::has_ended(Xid xid) const {
  return xid < xmax && !std::ranges::binary_search(open, xid);
}

std::vector<Range> ScanFloor::ranges() const {
  Advance standstill;
  standstill.high_ = high_;
  return ranges(standstill);
}

std::vector<Range> ScanFloor::ranges(const Advance& advance) const {
  const std::size_t gaps = advance.kept_.size() + open_.size() - advance.replaced_;
  std::vector<Range> result;
  for (std::size_t i = 0; i < std::min(gaps, most_probed); ++i) {
    const std::size_t kept = advance.kept_.size();
    result.push_back(i < kept ? advance.kept_[i].range : open_[advance.replaced_ + i - kept].range);
  }
  if (gaps <= most_probed) result.push_back({advance.high_ + 1, no_end});
  return result;
}

bool ScanFloor::unpark(const Snapshot& snapshot) {
  const auto unparked = std::erase_if(parked_, [&](const auto& entry) {
    if (std::ranges::none_of(entry.first, [&](Xid writer) { return snapshot.has_ended(writer); })) return false;
    open_.insert(open_.end(), entry.second.begin(), entry.second.end());
    return true;
  });
  if (unparked > 0) std::ranges::sort(open_, {}, [](const Gap& gap) { return gap.range.first; });
  return unparked > 0;
}

void ScanFloor::keep(Advance& advance, const Gap& gap, bool covered, const Snapshot& snapshot) {
  if (gap.range.first > gap.range.last) return;
  if (gap.horizon == 0) advance.needs_horizon_ = true;
  if (gap.horizon == 0 || !covered || snapshot.xmax < gap.horizon) {
    advance.kept_.push_back(gap);
    return;
  }
  std::vector<Xid> writers(snapshot.open.begin(), std::ranges::lower_bound(snapshot.open, gap.horizon));
  if (!writers.empty()) advance.parked_.emplace_back(std::move(writers), gap);
}

ScanFloor::Advance ScanFloor::plan(const Scan& scan, std::size_t consumed) const {
  const bool whole = !scan.cut_short && consumed == scan.found.size();
  Advance advance;
  advance.high_ = high_;
  std::size_t next = 0;
  for (const Range& probed : scan.probed) {
    if (!whole && next == consumed) break;
    const bool tail = probed.last == no_end;
    Gap rest = tail ? Gap{probed, 0} : open_[advance.replaced_++];
    for (; next < consumed && scan.found[next] <= probed.last; ++next) {
      keep(advance, {{rest.range.first, scan.found[next] - 1}, rest.horizon}, true, scan.snapshot);
      rest.range.first = scan.found[next] + 1;
    }
    if (tail) {
      rest.range.last = std::max(rest.range.first - 1, whole ? scan.last_drawn : 0);
      advance.high_ = rest.range.last;
    }
    keep(advance, rest, whole || next < consumed, scan.snapshot);
  }
  return advance;
}

void ScanFloor::commit(const Advance& advance, Xid own_xid) {
  high_ = advance.high_;
  open_.erase(open_.begin(), open_.begin() + static_cast<std::ptrdiff_t>(advance.replaced_));
  for (auto gap = advance.kept_.rbegin(); gap != advance.kept_.rend(); ++gap) {
    open_.push_front({gap->range, gap->horizon == 0 ? own_xid : gap->horizon});
  }
  for (const auto& [writers, gap] : advance.parked_) parked_[writers].push_back(gap);
}

}  // namespace tpmon::dbq
