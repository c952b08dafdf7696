#include "base/amqp/encoding.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"

namespace tpmon::amqp {
namespace {

constexpr unsigned described_code = 0x00;

[[noreturn]] void fail(const std::string& why) {
  throw Error(Reason::usage, why);
}

std::string_view take(std::string_view& bytes, std::size_t count) {
  if (count > bytes.size()) fail("a value runs past the end of what holds it");
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return taken;
}

std::uint64_t take_number(std::string_view& bytes, std::size_t width) {
  std::uint64_t number = 0;
  for (const char byte : take(bytes, width)) number = number << 8U | static_cast<unsigned char>(byte);
  return number;
}

class Walker {
 public:
  explicit Walker(std::size_t most_values) : most_values_(most_values) {}

  void value(std::string_view& bytes, int depth = 0) {
    const unsigned code = constructor(bytes, depth);
    content(bytes, code, depth);
  }

 private:
  // A descriptor counts as a level, since it is one for Proton.
  unsigned constructor(std::string_view& bytes, int& depth) {
    auto code = static_cast<unsigned>(take_number(bytes, 1));
    for (; code == described_code; code = static_cast<unsigned>(take_number(bytes, 1))) {
      check_depth(++depth);
      value(bytes, depth);
    }
    return code;
  }

  static void check_depth(int depth) {
    if (depth > deepest_nesting) fail(fmt::format("values are nested more than {} deep", deepest_nesting));
  }

  // The upper half of a format code gives the layout.
  void content(std::string_view& bytes, unsigned code, int depth) {
    if (++values_ > most_values_) fail(fmt::format("there are more than {} values", most_values_));
    const unsigned layout = code >> 4U;
    if (layout < 0x4) fail(fmt::format("{:#04x} is no AMQP type", code));
    if (layout < 0xa) {
      take(bytes, layout == 0x4 ? 0 : 1U << (layout - 0x5));
      return;
    }
    const std::size_t width = layout % 2 == 0 ? 1 : 4;
    std::string_view inside = take(bytes, take_number(bytes, width));
    if (layout < 0xc) return;
    check_depth(++depth);
    const std::uint64_t count = take_number(inside, width);
    const unsigned element = layout >= 0xe ? constructor(inside, depth) : described_code;
    for (std::uint64_t i = 0; i < count; ++i)
      layout >= 0xe ? content(inside, element, depth) : value(inside, depth);
    if (!inside.empty()) fail("a compound value's size and count disagree");
  }

  const std::size_t most_values_;
  std::size_t values_ = 0;
};

Section::Kind kind_of(std::string_view descriptor) {
  constexpr std::array<std::string_view, 9> names{"amqp:header:list",
                                                  "amqp:delivery-annotations:map",
                                                  "amqp:message-annotations:map",
                                                  "amqp:properties:list",
                                                  "amqp:application-properties:map",
                                                  "amqp:data:binary",
                                                  "amqp:amqp-sequence:list",
                                                  "amqp:amqp-value:*",
                                                  "amqp:footer:map"};
  constexpr auto first = static_cast<std::uint64_t>(Section::Kind::header);
  const std::uint64_t code = take_number(descriptor, 1);
  std::uint64_t number = 0;
  if (code == 0x53 || code == 0x80) number = take_number(descriptor, descriptor.size());
  if (code == 0xa3 || code == 0xb3)
    number = first + (std::ranges::find(names, descriptor.substr(code == 0xa3 ? 1 : 4)) - names.begin());
  if (number < first || number >= first + names.size()) fail("a section is of no known kind");
  return static_cast<Section::Kind>(number);
}

}  // namespace

std::size_t check_frames(std::string_view bytes) {
  constexpr std::size_t header_bytes = 8;
  std::size_t checked = 0;
  for (std::string_view rest = bytes; rest.size() >= header_bytes; rest = bytes.substr(checked)) {
    if (rest.starts_with("AMQP")) {
      checked += header_bytes;
      continue;
    }
    std::string_view header = rest;
    const std::uint64_t size = take_number(header, 4);
    const std::uint64_t offset = 4 * take_number(header, 1);
    if (size > frame_bytes) fail(fmt::format("a frame of {} bytes is longer than {}", size, frame_bytes));
    if (offset < header_bytes || offset > size) fail("a frame's header is unsound");
    if (size > rest.size()) break;
    if (std::string_view body = rest.substr(offset, size - offset); !body.empty())
      Walker(values_in_a_frame).value(body);
    checked += size;
  }
  return checked;
}

bool Section::holds_string() const {
  return value.starts_with('\xa1') || value.starts_with('\xb1');
}

bool Section::holds_binary() const {
  return value.starts_with('\xa0') || value.starts_with('\xb0');
}

std::string_view Section::content() const {
  return value.substr(static_cast<unsigned char>(value[0]) < 0xb0 ? 2 : 5);
}

std::vector<Section> split_message(std::string_view bytes) {
  std::vector<Section> sections;
  for (Walker walker(values_in_a_message); !bytes.empty();) {
    const char* start = bytes.data();
    if (take_number(bytes, 1) != described_code) fail("a section has no descriptor");
    walker.value(bytes);
    const char* value = bytes.data();
    walker.value(bytes);
    const Section section{kind_of({start + 1, value}), {start, bytes.data()}, {value, bytes.data()}};
    if (section.kind == Section::Kind::data && !section.holds_binary()) fail("a data section holds no binary");
    if (!sections.empty()) {
      const Section& before = sections.back();
      const bool repeats = section.kind == before.kind &&
                           (section.kind == Section::Kind::data || section.kind == Section::Kind::sequence);
      if (!repeats && (section.kind <= before.kind || (section.is_body() && before.is_body())))
        fail("the sections are out of order");
    }
    sections.push_back(section);
  }
  return sections;
}

void append_section(std::string& message, Section::Kind kind, bool as_string, std::string_view content) {
  const bool short_form = content.size() < 256;
  message +=
      {'\0', '\x53', static_cast<char>(kind), static_cast<char>((short_form ? 0xa0 : 0xb0) + (as_string ? 1 : 0))};
  for (int shift = short_form ? 0 : 24; shift >= 0; shift -= 8)
    message += static_cast<char>(content.size() >> shift);
  message += content;
}

}  // namespace tpmon::amqp
