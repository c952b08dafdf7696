#pragma once

// What the services of every contender write down, in files that the benchmark reads.
// A message starts {"n": NUMBER. For latency, that number is the time of its put.

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <charconv>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <string_view>
#include <system_error>
#include <thread>

namespace bench {

using Clock = std::chrono::steady_clock;

inline std::int64_t now_us() {
  return std::chrono::duration_cast<std::chrono::microseconds>(Clock::now().time_since_epoch()).count();
}

inline std::int64_t number_of(std::string_view body) {
  std::int64_t number = 0;
  std::from_chars(body.begin() + std::string_view(R"({"n": )").size(), body.end(), number);
  return number;
}

struct Tally {
  std::atomic<std::int64_t> count;
  std::atomic<std::int64_t> sum;

  // It stays mapped until the process ends.
  static Tally& in(const std::filesystem::path& directory) {
    const int file = open((directory / "tally").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    void* memory = ftruncate(file, sizeof(Tally)) == 0
                       ? mmap(nullptr, sizeof(Tally), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                       : MAP_FAILED;
    if (memory == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "the tally");
    close(file);
    return *static_cast<Tally*>(memory);
  }

  void add(std::string_view body) {
    sum += number_of(body);
    ++count;
  }
};

inline void note_latency(const std::filesystem::path& directory, std::string_view body) {
  const std::int64_t latency_us = now_us() - number_of(body);
  std::ofstream(directory / "latencies", std::ios::app) << latency_us << '\n';
}

// The service of the workloads with keys. graphile.cjs has the same.
inline void serve_by_key(const std::filesystem::path& directory, Tally& tally, std::string_view key,
                         std::string_view body) {
  if (key == "hot") return std::this_thread::sleep_for(std::chrono::milliseconds(50));
  if (key.starts_with("slow")) std::this_thread::sleep_for(std::chrono::milliseconds(200));
  if (key.starts_with("timed")) note_latency(directory, body);
  tally.add(body);
}

}  // namespace bench
