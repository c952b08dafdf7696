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

void append_number(std::string& bytes, std::uint64_t number, int width) {
  for (int shift = 8 * (width - 1); shift >= 0; shift -= 8) bytes += static_cast<char>(number >> shift);
}

void append_text(std::string& bytes, Variable type, std::string_view content) {
  const bool short_form = content.size() < 256;
  bytes += static_cast<char>(static_cast<unsigned>(type) + (short_form ? 0 : 0x10));
  append_number(bytes, content.size(), short_form ? 1 : 4);
  bytes += content;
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

std::string_view take_value(std::string_view& bytes) {
  const char* start = bytes.data();
  Walker(values_in_a_message).value(bytes);
  return {start, bytes.data()};
}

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

void for_each_frame(std::string_view bytes, const std::function<void(const Frame&)>& each) {
  constexpr std::array<std::string_view, 9> names{"amqp:open:list",   "amqp:begin:list",    "amqp:attach:list",
                                                  "amqp:flow:list",   "amqp:transfer:list", "amqp:disposition:list",
                                                  "amqp:detach:list", "amqp:end:list",      "amqp:close:list"};
  while (!bytes.empty()) {
    std::string_view header = bytes;
    const std::string_view frame = take(bytes, bytes.starts_with("AMQP") ? 8 : take_number(header, 4));
    if (frame.size() == 8) continue;
    const std::string_view body = frame.substr(4 * take_number(header, 1));
    if (take_number(header, 1) != 0 || !body.starts_with('\0')) continue;
    const auto [descriptor, fields] = described_parts(body);
    const auto name = content_of(descriptor);
    each({static_cast<unsigned>(take_number(header, 2)),
          name ? 0x10 + (std::ranges::find(names, *name) - names.begin()) : unsigned_of(descriptor).value_or(0),
          fields});
  }
}

std::string encode_frame(const Frame& frame) {
  std::string bytes;
  append_number(bytes, 11 + frame.fields.size(), 4);
  bytes += {'\2', '\0'};
  append_number(bytes, frame.channel, 2);
  bytes += {'\0', '\x53', static_cast<char>(frame.performative)};
  return bytes += frame.fields;
}

std::vector<std::string_view> items_of(std::string_view value) {
  const std::uint64_t code = value.empty() ? 0 : take_number(value, 1) | 1U;
  if (code != 0xc1 && code != 0xd1) return {};
  take(value, code == 0xc1 ? 2 : 8);
  std::vector<std::string_view> items;
  items.reserve(16);
  while (!value.empty()) items.push_back(take_value(value));
  return items;
}

std::pair<std::string_view, std::string_view> described_parts(std::string_view value) {
  if (!value.starts_with('\0')) return {};
  value.remove_prefix(1);
  const std::string_view descriptor = take_value(value);
  return {descriptor, take_value(value)};
}

std::optional<std::uint64_t> unsigned_of(std::string_view value) {
  switch (value.empty() ? 0 : take_number(value, 1)) {
    case 0x41: return 1;
    case 0x42:
    case 0x43:
    case 0x44:
    case 0x50:
    case 0x52:
    case 0x53:
    case 0x56:
    case 0x60:
    case 0x70:
    case 0x80: return take_number(value, value.size());
    default: return std::nullopt;
  }
}

std::optional<std::string_view> content_of(std::string_view value) {
  const std::uint64_t layout = value.empty() ? 0 : take_number(value, 1) >> 4U;
  if (layout != 0xa && layout != 0xb) return std::nullopt;
  return value.substr(layout == 0xa ? 1 : 4);
}

bool describes(std::string_view descriptor, std::uint64_t code, std::string_view name) {
  return unsigned_of(descriptor) == code || content_of(descriptor) == name;
}

std::string encode_number(Fixed type, std::int64_t number) {
  std::string bytes(1, static_cast<char>(type));
  append_number(bytes, number, 1 << ((static_cast<unsigned>(type) >> 4U) - 0x5));
  return bytes;
}

std::string encode_text(Variable type, std::string_view content) {
  std::string bytes;
  append_text(bytes, type, content);
  return bytes;
}

std::string encode_items(Compound type, const std::vector<std::string_view>& items) {
  std::size_t size = 4;
  for (const std::string_view item : items) size += item.size();
  std::string bytes(1, static_cast<char>(type));
  bytes.reserve(5 + size);
  append_number(bytes, size, 4);
  append_number(bytes, items.size(), 4);
  for (const std::string_view item : items) bytes += item;
  return bytes;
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

void append_section(std::string& message, Section::Kind kind, std::string_view value) {
  message += {'\0', '\x53', static_cast<char>(kind)};
  message += value;
}

void append_section(std::string& message, Section::Kind kind, bool as_string, std::string_view content) {
  append_section(message, kind, "");
  append_text(message, as_string ? Variable::string : Variable::binary, content);
}

}  // namespace tpmon::amqp
