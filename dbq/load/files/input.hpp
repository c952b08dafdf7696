#pragma once

// The bytes of a file or a pipe, a block at a time.

#include <sys/stat.h>

#include <chrono>
#include <string>
#include <vector>

#include "base/descriptor.hpp"
#include "base/stop_signals.hpp"

namespace tpmon::dbq {

class Input {
 public:
  // "-" is standard input. With `signals`, a read throws once one has come.
  Input(const std::string& path, const StopSignals* signals);

  // Returns false at the end.
  bool append_block(std::string& buffer);
  // Whether that can answer without waiting for a writer.
  [[nodiscard]] bool ready(std::chrono::milliseconds patience) const;

  // Call it before reading. From then on a read throws if the file has been written to when a block is first read,
  // or if a later pass would give other bytes. A pipe is copied to a nameless temporary file.
  void make_repeatable();
  // Whether it is a file on a disk, which can be read again without a copy.
  [[nodiscard]] bool is_file() const { return S_ISREG(status().st_mode); }
  // From 0 to 1, once it is repeatable.
  [[nodiscard]] double share_read() const;
  void rewind();
  // Whether a read has thrown for either reason.
  [[nodiscard]] bool has_changed() const { return changed_; }

  [[nodiscard]] const std::string& name() const { return name_; }

 private:
  std::size_t read_some(char* room, std::size_t size);
  void copy_to_temporary_file();
  [[nodiscard]] struct stat status() const;
  void check(std::string_view block);

  const StopSignals* signals_;
  std::string name_;
  Descriptor file_;
  off_t origin_ = 0;
  bool is_checked_ = false;
  struct stat at_first_ {};
  std::vector<std::string> digests_;  // Of the blocks read so far, the empty one at the end included.
  std::size_t next_block_ = 0;
  bool changed_ = false;
};

}  // namespace tpmon::dbq
