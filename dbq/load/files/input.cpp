#include "dbq/load/files/input.hpp"

#include <fcntl.h>
#include <poll.h>

#include <filesystem>

#include "base/digest.hpp"

namespace tpmon::dbq {
namespace {

constexpr std::size_t block_bytes = std::size_t{256} << 10;

bool was_written(const struct stat& before, const struct stat& after) {
  return before.st_size != after.st_size || before.st_mtim.tv_sec != after.st_mtim.tv_sec ||
         before.st_mtim.tv_nsec != after.st_mtim.tv_nsec;
}

}  // namespace

Input::Input(const std::string& path, const StopSignals* signals)
    : signals_(signals),
      name_(path == "-" ? "standard input" : path),
      file_(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC), "read " + name_),
      origin_(lseek(file_.get(), 0, SEEK_CUR)) {}

std::size_t Input::read_some(char* room, std::size_t size) {
  if (signals_ != nullptr) signals_->await_readable(file_.get());
  const ssize_t count = read(file_.get(), room, size);
  if (count < 0) fail_system("cannot read " + name_);
  // Ctrl-C ends the pipe's writer too, and that is not the end of its records.
  if (signals_ != nullptr && count == 0) signals_->check();
  return count;
}

bool Input::append_block(std::string& buffer) {
  const std::size_t kept = buffer.size();
  buffer.resize(kept + block_bytes);
  std::size_t size = read_some(&buffer[kept], block_bytes);
  // Every pass must cut the file at the same places.
  for (std::size_t more = size; is_checked_ && more > 0 && size < block_bytes; size += more)
    more = read_some(&buffer[kept + size], block_bytes - size);
  buffer.resize(kept + size);
  if (is_checked_) check(std::string_view(buffer).substr(kept));
  return size > 0;
}

void Input::check(std::string_view block) {
  std::string digest = Digest().add(block).hex();
  if (next_block_++ == digests_.size()) {
    digests_.push_back(std::move(digest));
    changed_ = was_written(at_first_, status());
    if (changed_) throw Error(Reason::refused, name_ + " is still being written");
  } else if (digest != digests_[next_block_ - 1]) {
    changed_ = true;
    throw Error(Reason::refused, name_ + " changed while it was being loaded");
  }
}

bool Input::ready(std::chrono::milliseconds patience) const {
  pollfd input{file_.get(), POLLIN, 0};
  return poll(&input, 1, static_cast<int>(patience.count())) != 0;
}

struct stat Input::status() const {
  struct stat status {};
  if (fstat(file_.get(), &status) != 0) fail_system("cannot read " + name_);
  return status;
}

void Input::copy_to_temporary_file() {
  const auto directory = std::filesystem::temp_directory_path();
  std::string pattern = directory / "tpmon-XXXXXX";
  Descriptor copy(mkostemp(pattern.data(), O_CLOEXEC), "make a temporary file in " + directory.string());
  unlink(pattern.c_str());
  for (std::string block; append_block(block); block.clear()) {
    for (std::string_view rest = block; !rest.empty();) {
      const ssize_t written = write(copy.get(), rest.data(), rest.size());
      if (written < 0) fail_system("cannot copy " + name_ + " to " + directory.string());
      rest.remove_prefix(written);
    }
  }
  file_ = std::move(copy);
  origin_ = 0;
  rewind();
}

void Input::make_repeatable() {
  is_checked_ = is_file();
  if (!is_checked_) copy_to_temporary_file();
  at_first_ = status();
}

double Input::share_read() const {
  return static_cast<double>(lseek(file_.get(), 0, SEEK_CUR) - origin_) /
         static_cast<double>(std::max<off_t>(1, at_first_.st_size - origin_));
}

void Input::rewind() {
  if (lseek(file_.get(), origin_, SEEK_SET) < 0) fail_system("cannot read " + name_ + " again");
  next_block_ = 0;
}

}  // namespace tpmon::dbq
