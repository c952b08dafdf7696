#include "services/client/multicast/frames.hpp"

#include <array>
#include <boost/endian/conversion.hpp>
#include <utility>

namespace tpmon::multicast {
namespace {

constexpr std::string_view frame_tag = "TPF1";

std::string pack(std::string_view tag, std::initializer_list<std::uint64_t> numbers) {
  std::string bytes(tag);
  for (const std::uint64_t number : numbers) {
    const std::uint64_t big = boost::endian::native_to_big(number);
    bytes.append(reinterpret_cast<const char*>(&big), sizeof big);
  }
  return bytes;
}

// Takes them off the front. All but the publisher's id are small enough to add up.
template <std::size_t count>
std::optional<std::array<std::uint64_t, count>> unpack(std::string_view tag, std::string_view& bytes) {
  if (!bytes.starts_with(tag) || bytes.size() < tag.size() + 8 * count) return std::nullopt;
  bytes.remove_prefix(tag.size());
  std::array<std::uint64_t, count> numbers{};
  for (std::size_t i = 0; i < count; ++i, bytes.remove_prefix(8)) {
    numbers[i] = boost::endian::load_big_u64(reinterpret_cast<const unsigned char*>(bytes.data()));
    if (i > 0 && numbers[i] >> 52U != 0) return std::nullopt;
  }
  return numbers;
}

}  // namespace

std::string encode(const Frame& frame) {
  return pack(frame_tag,
              {frame.publisher, frame.number, static_cast<std::uint64_t>(frame.age.count()), frame.message.size()})
      .append(frame.message);
}

std::string encode(const Beat& beat) {
  return pack(beat_tag, {beat.publisher, beat.oldest, beat.last, static_cast<std::uint64_t>(beat.age.count())});
}

std::optional<Frame> take_frame(std::string_view& bytes) {
  const auto numbers = unpack<4>(frame_tag, bytes);
  if (!numbers) return std::nullopt;
  const auto [publisher, number, age, size] = *numbers;
  if (number == 0 || size > bytes.size()) return std::nullopt;
  return Frame{publisher, number, Age(age), std::exchange(bytes, bytes.substr(size)).substr(0, size)};
}

std::optional<Beat> decode_beat(std::string_view bytes) {
  const auto numbers = unpack<4>(beat_tag, bytes);
  if (!numbers || (*numbers)[1] == 0 || (*numbers)[1] > (*numbers)[2] + 1) return std::nullopt;
  return Beat{(*numbers)[0], (*numbers)[1], (*numbers)[2], Age((*numbers)[3])};
}

}  // namespace tpmon::multicast
