#include "monitor/worker/redaction.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <unordered_map>
#include <vector>

#include "base/text.hpp"

namespace tpmon::worker {
namespace {

constexpr std::size_t longest_error_bytes = 2000;
constexpr std::size_t telling_run = 12;
constexpr std::size_t npos = std::string_view::npos;

// Those of PostgreSQL's translations.
constexpr std::array<std::pair<std::string_view, std::string_view>, 10> quotation_marks{{{"\"", "\""},
                                                                                         {"'", "'"},
                                                                                         {"(", ")"},
                                                                                         {"«", "»"},
                                                                                         {"»", "«"},
                                                                                         {"“", "”"},
                                                                                         {"„", "“"},
                                                                                         {"「", "」"},
                                                                                         {"『", "』"},
                                                                                         {"（", "）"}}};

bool is_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; });
}

// French has a space inside each mark, which may be one that does not break.
std::string_view without_padding(std::string_view text) {
  constexpr std::string_view hard_space = "\u00a0";
  if (text.starts_with(hard_space)) text.remove_prefix(hard_space.size());
  if (text.ends_with(hard_space)) text.remove_suffix(hard_space.size());
  return trim(text);
}

class Marker {
 public:
  Marker(std::string_view error, std::span<const std::string_view> bodies)
      : error_(error), bodies_(bodies), hidden_(error.size()) {}

  void mark_shared_runs() {
    std::unordered_map<std::string_view, std::vector<std::size_t>> runs;
    for (std::size_t at = 0; at + telling_run <= error_.size(); ++at)
      runs[error_.substr(at, telling_run)].push_back(at);
    for (const std::string_view body : bodies_) {
      for (std::size_t at = 0; at + telling_run <= body.size() && !runs.empty(); ++at) {
        const auto shared = runs.find(body.substr(at, telling_run));
        if (shared == runs.end()) continue;
        for (const std::size_t place : shared->second) hide(place, telling_run);
        runs.erase(shared);
      }
    }
  }

  void mark_quotations(std::span<const std::string> names) {
    for (const auto& [opens, closes] : quotation_marks) {
      for (std::size_t open = error_.find(opens); open != npos; open = error_.find(opens, open + 1)) {
        const std::size_t start = open + opens.size();
        const std::size_t close = error_.find(closes, start);
        if (close == npos) break;
        // Within an array or a record, a quotation's own marks have backslashes before them.
        const bool nested = open > 0 && error_[open - 1] == '\\';
        std::string_view quoted = without_padding(error_.substr(start, close - start));
        while (nested && quoted.ends_with('\\')) quoted.remove_suffix(1);
        if (quoted.empty()) continue;
        // What stands between two quotations is the error's own wording, which may be in any script.
        const bool between =
            opens == closes && !nested && std::ranges::count(error_.substr(0, open), opens[0]) % 2 == 1;
        // A body may spell other characters than ASCII in another encoding, or as escapes.
        const bool telling = is_ascii(quoted) ? quoted.size() < telling_run && in_a_body(quoted) : !between;
        if (telling && std::ranges::count(names, quoted) == 0) hide(quoted.data() - error_.data(), quoted.size());
      }
    }
  }

  void mark_short_bodies() {
    const auto in_word = [&](std::size_t at) {
      return at < error_.size() && std::isalnum(static_cast<unsigned char>(error_[at])) != 0;
    };
    for (const std::string_view body : bodies_) {
      const std::string_view whole = trim(body);
      for (std::size_t at = error_.find(whole); at != npos; at = error_.find(whole, at + 1)) {
        if (!in_word(at - 1) && !in_word(at + whole.size())) hide(at, whole.size());
      }
    }
  }

  [[nodiscard]] std::string text() const {
    std::string text;
    for (std::size_t at = 0; at < error_.size(); ++at) {
      if (!hidden_[at]) text += error_[at];
      if (hidden_[at] && (at == 0 || !hidden_[at - 1])) text += "[...]";
    }
    return text;
  }

 private:
  [[nodiscard]] bool in_a_body(std::string_view text) const {
    return std::ranges::any_of(bodies_, [&](std::string_view body) {
      return !body.empty() && memmem(body.data(), body.size(), text.data(), text.size()) != nullptr;
    });
  }

  // In whole characters.
  void hide(std::size_t at, std::size_t length) {
    const auto continues = [&](std::size_t place) {
      return place < error_.size() && (static_cast<unsigned char>(error_[place]) & 0xc0U) == 0x80;
    };
    if (length == 0) return;
    std::size_t end = at + length;
    while (at > 0 && continues(at)) --at;
    while (continues(end)) ++end;
    std::fill_n(hidden_.begin() + static_cast<std::ptrdiff_t>(at), end - at, true);
  }

  const std::string_view error_;
  const std::span<const std::string_view> bodies_;
  std::vector<bool> hidden_;
};

}  // namespace

std::string without_bodies(std::string_view error, std::span<const std::string_view> bodies,
                           std::span<const std::string> names) {
  Marker marker(error.substr(0, longest_error_bytes), bodies);
  marker.mark_shared_runs();
  marker.mark_quotations(names);
  marker.mark_short_bodies();
  return marker.text();
}

std::string without_body(std::string_view error, std::string_view body, std::span<const std::string> names) {
  return without_bodies(error, {&body, 1}, names);
}

}  // namespace tpmon::worker
