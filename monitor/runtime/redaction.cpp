#include "monitor/runtime/redaction.hpp"

#include <algorithm>
#include <cstring>
#include <unordered_map>
#include <vector>

#include <array>
#include "definitions/values.hpp"

namespace tpmon::runtime {
namespace {

constexpr std::size_t longest_error_bytes = 2000;
constexpr std::size_t telling_run = 12;
constexpr std::size_t npos = std::string_view::npos;

class Marker {
 public:
  Marker(std::string_view error, std::string_view body) : error_(error), body_(body), hidden_(error.size()) {}

  void mark_shared_runs() {
    std::unordered_map<std::string_view, std::vector<std::size_t>> runs;
    for (std::size_t at = 0; at + telling_run <= error_.size(); ++at)
      runs[error_.substr(at, telling_run)].push_back(at);
    for (std::size_t at = 0; at + telling_run <= body_.size() && !runs.empty(); ++at) {
      const auto shared = runs.find(body_.substr(at, telling_run));
      if (shared == runs.end()) continue;
      for (const std::size_t place : shared->second) hide(place, telling_run);
      runs.erase(shared);
    }
  }

  // Longer ones are runs.
  void mark_short_quotations() {
    for (const std::string_view marks : {"\"\"", "''", "()"}) {
      for (std::size_t open = error_.find(marks[0]); open != npos; open = error_.find(marks[0], open + 1)) {
        const std::size_t length = error_.substr(open + 1, telling_run).find(marks[1]);
        if (length != npos && !opens_name(open) &&
            memmem(body_.data(), body_.size(), &error_[open + 1], length) != nullptr)
          hide(open + 1, length);
      }
    }
  }

  void mark_short_body() {
    const std::string_view whole = definitions::trim(body_);
    const auto in_word = [&](std::size_t at) {
      return at < error_.size() && std::isalnum(static_cast<unsigned char>(error_[at])) != 0;
    };
    for (std::size_t at = error_.find(whole); at != npos; at = error_.find(whole, at + 1)) {
      if (!in_word(at - 1) && !in_word(at + whole.size())) hide(at, whole.size());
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
  // A record's fields are often named as the tables and columns are, and those names are not its data.
  [[nodiscard]] bool opens_name(std::size_t at) const {
    return std::ranges::any_of(std::array{"relation ", "table ", "column ", "constraint "},
                               [&](const char* noun) { return error_.substr(0, at).ends_with(noun); });
  }

  void hide(std::size_t at, std::size_t length) {
    std::fill_n(hidden_.begin() + static_cast<std::ptrdiff_t>(at), length, true);
  }

  const std::string_view error_;
  const std::string_view body_;
  std::vector<bool> hidden_;
};

}  // namespace

std::string without_body(std::string_view error, std::string_view body) {
  Marker marker(error.substr(0, longest_error_bytes), body);
  marker.mark_shared_runs();
  marker.mark_short_quotations();
  marker.mark_short_body();
  return marker.text();
}

}  // namespace tpmon::runtime
