#pragma once

#include <array>
#include <string>

namespace tpmon::worker {

// Text for memory that processes share.
template <std::size_t size>
class FixedText {
 public:
  void set(std::string_view text) { letters_[text.copy(letters_.data(), size - 1)] = '\0'; }
  // Bounded, because a faulty service may have written over the end mark.
  [[nodiscard]] std::string get() const {
    const std::string_view all(letters_.data(), size);
    return std::string(all.substr(0, all.find('\0')));
  }

 private:
  std::array<char, size> letters_{};
};

}  // namespace tpmon::worker
