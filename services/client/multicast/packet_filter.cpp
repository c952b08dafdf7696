#include "services/client/multicast/packet_filter.hpp"

#include <linux/filter.h>
#include <sys/socket.h>

#include <boost/endian/conversion.hpp>
#include <vector>

#include "services/client/multicast/frames.hpp"
#include "services/client/multicast/session.hpp"

namespace tpmon::multicast {
namespace {

constexpr std::uint32_t udp_header = 8;

// A field of RFC 5740's headers, or with no size the packet's length, and its bounds.
struct Field {
  std::uint32_t offset;
  int size;
  std::uint32_t lowest;
  std::uint32_t highest = lowest;
};
using Shape = std::vector<Field>;

bool sift(int socket, const std::vector<Shape>& shapes) {
  std::vector<sock_filter> steps;
  for (const Shape& shape : shapes) {
    // How many steps follow the present one within this shape.
    auto left = static_cast<std::uint8_t>(3 * shape.size());
    for (const Field& field : shape) {
      const std::uint32_t base = field.size == 0 ? udp_header : 0;
      const int width = field.size == 1 ? BPF_B : field.size == 2 ? BPF_H : BPF_W;
      steps.push_back({static_cast<std::uint16_t>(BPF_LD | width | (field.size == 0 ? BPF_LEN : BPF_ABS)), 0, 0,
                       udp_header + field.offset});
      steps.push_back({BPF_JMP | BPF_JGE | BPF_K, 0, --left, base + field.lowest});
      steps.push_back({BPF_JMP | BPF_JGT | BPF_K, --left, 0, base + field.highest});
      --left;
    }
    steps.push_back({BPF_RET | BPF_K, 0, 0, UINT32_MAX});
  }
  steps.push_back({BPF_RET | BPF_K, 0, 0, 0});
  const sock_fprog filter{static_cast<unsigned short>(steps.size()), steps.data()};
  return setsockopt(socket, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter) == 0;
}

}  // namespace

bool sift_for_norm(int socket) {
  constexpr std::uint32_t reed_solomon = 5;
  // The first two bytes are the version, the type and the header's length in words.
  constexpr Field instance{8, 2, instance_id};
  const Shape data{{0, 2, 0x1208},
                   {0, 0, 33, 32 + segment_bytes},
                   instance,
                   {12, 1, 0, 3},  // It may be a repair, and is no stream or file.
                   {13, 1, reed_solomon},
                   {19, 1, 0, block_segments - 1},
                   {20, 4, 0x40030000},
                   {24, 4, 1, longest_message + 100},
                   {28, 4, segment_bytes << 16U | block_segments << 8U}};
  const Shape flush{
      {0, 2, 0x1305}, {0, 0, 20}, instance, {12, 2, 0x0100 | reed_solomon}, {19, 1, 0, block_segments - 1}};
  const Shape squelch{{0, 2, 0x1305}, {0, 0, 20, 20 + segment_bytes}, instance, {12, 2, 0x0300 | reed_solomon}};
  const Shape nack{{0, 2, 0x1406}, {0, 0, 24, 24 + segment_bytes}};
  return sift(socket, {data, flush, squelch, nack});
}

bool sift_for_beats(int socket) {
  const Shape beat{{0, 4, boost::endian::load_big_u32(reinterpret_cast<const unsigned char*>(beat_tag.data()))}};
  return sift(socket, {beat});
}

}  // namespace tpmon::multicast
