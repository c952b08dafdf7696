#include "definitions/pcf/message.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace tpmon::pcf {
namespace {

constexpr std::int32_t header_bytes = 36;
constexpr std::int32_t utf8_ccsid = 1208;
constexpr std::size_t most_items = 200'000;

class PcfReader {
 public:
  PcfReader(std::string_view bytes, bool is_big_endian) : rest_(bytes), is_big_endian_(is_big_endian) {}

  std::int64_t number(std::size_t width = 4) {
    std::string bytes(take(static_cast<std::int64_t>(width)));
    if (!is_big_endian_) std::ranges::reverse(bytes);
    std::uint64_t value = static_cast<signed char>(bytes[0]) < 0 ? UINT64_MAX : 0;
    for (const char byte : bytes) value = value << 8U | static_cast<unsigned char>(byte);
    return static_cast<std::int64_t>(value);
  }
  std::int32_t word() { return static_cast<std::int32_t>(number()); }

  // A group holds no group.
  std::vector<Parameter> parameters(std::int64_t count, bool in_group) {
    std::vector<Parameter> all;
    for (count_items(count); count > 0; --count) {
      if (rest_.empty()) throw Unsound(reason::wrong_count, "the message has fewer parameters than it says");
      Parameter& parameter = all.emplace_back(Parameter{static_cast<Type>(word())});
      PcfReader inside(take(number() - 8), is_big_endian_);
      parameter.id = inside.word();
      if (parameter.type == Type::group && !in_group) {
        parameter.members = parameters(inside.number(), true);
      } else {
        inside.items_ = items_;
        inside.fill(parameter);
        items_ = inside.items_;
      }
    }
    return all;
  }

  [[nodiscard]] bool is_at_end() const { return rest_.empty(); }

 private:
  std::string_view take(std::int64_t count) {
    if (count < 0 || count > std::ssize(rest_))
      throw Unsound(reason::wrong_length, "a length does not fit the message or its structure");
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  std::int64_t count_items(std::int64_t count) {
    if (count < 0 || (items_ += count) > most_items)
      throw Unsound(reason::wrong_count,
                    fmt::format("a count is negative, or there are more than {} values", most_items));
    return count;
  }

  // Those that agree with ASCII are taken for what they share with it.
  std::string text(std::int64_t ccsid, std::int64_t length) {
    constexpr std::array like_ascii{367, 437, 819, 850, 932, 943, 1252};
    const std::string_view bytes = take(length);
    const bool is_ascii = std::ranges::all_of(bytes, [](unsigned char byte) { return byte < 0x80; });
    if (ccsid == 0 || ccsid == utf8_ccsid ? !is_utf8(bytes)
                                          : !is_ascii || std::ranges::count(like_ascii, ccsid) == 0)
      throw Unsound(reason::wrong_character_set,
                    fmt::format("a text with CCSID {} is neither UTF-8 nor ASCII", ccsid));
    return std::string(bytes);
  }

  void fill(Parameter& parameter) {
    const bool is_list = parameter.type == Type::integer_list || parameter.type == Type::text_list;
    if (parameter.type == Type::integer || parameter.type == Type::integer_list) {
      for (std::int64_t left = is_list ? count_items(number()) : 1; left > 0; --left)
        parameter.numbers.push_back(number());
    } else if (parameter.type == Type::text || parameter.type == Type::text_list) {
      const std::int64_t ccsid = number();
      std::int64_t left = is_list ? count_items(number()) : 1;
      for (const std::int64_t length = number(); left > 0; --left) parameter.texts.push_back(text(ccsid, length));
    } else if (parameter.type == Type::long_integer) {
      take(4);
      parameter.numbers = {number(8)};
    } else if (parameter.type == Type::bytes) {
      parameter.texts.emplace_back(take(number()));
    } else {
      throw Unsound(reason::wrong_structure,
                    fmt::format("tpmon reads no structure of type {} there", static_cast<int>(parameter.type)));
    }
  }

  std::string_view rest_;
  bool is_big_endian_;
  std::size_t items_ = 0;
};

class PcfWriter {
 public:
  explicit PcfWriter(bool is_big_endian) : is_big_endian_(is_big_endian) {}

  void number(std::int64_t value, int width = 4) {
    for (int byte = 0; byte < width; ++byte)
      bytes += static_cast<char>(value >> (8 * (is_big_endian_ ? width - 1 - byte : byte)));
  }

  // A group's length leaves out its members.
  void parameter(const Parameter& given) {
    PcfWriter inside(is_big_endian_);
    inside.number(given.id);
    inside.content(given);
    inside.bytes.resize((inside.bytes.size() + 3) / 4 * 4);
    number(static_cast<int>(given.type));
    number(8 + std::ssize(inside.bytes));
    bytes += inside.bytes;
    for (const Parameter& member : given.members) parameter(member);
  }

  std::string bytes;

 private:
  void content(const Parameter& given) {
    std::size_t longest = 0;
    for (const std::string& text : given.texts) longest = std::max(longest, text.size());
    const bool is_text = given.type == Type::text || given.type == Type::text_list;
    if (is_text) number(utf8_ccsid);
    if (given.type == Type::group) number(std::ssize(given.members));
    if (given.type == Type::integer_list || given.type == Type::text_list)
      number(std::ssize(given.numbers) + std::ssize(given.texts));
    if (is_text || given.type == Type::bytes) number(static_cast<std::int64_t>(longest));
    if (given.type == Type::long_integer) number(0);
    for (const std::int64_t value : given.numbers) number(value, given.type == Type::long_integer ? 8 : 4);
    for (const std::string& text : given.texts) bytes.append(text).append(longest - text.size(), ' ');
  }

  bool is_big_endian_;
};

}  // namespace

bool is_pcf(std::string_view bytes) {
  using namespace std::string_view_literals;
  return bytes.size() >= 8 && (bytes.substr(1, 7) == "\0\0\0\x24\0\0\0"sv ||
                               (bytes.starts_with("\0\0\0"sv) && bytes.substr(4, 4) == "\0\0\0\x24"sv));
}

Message read_header(std::string_view bytes) {
  if (!is_pcf(bytes)) throw Unsound(reason::wrong_type, "the message does not start with a PCF header");
  Message message{.is_big_endian = bytes[4] == '\0'};
  PcfReader reader(bytes, message.is_big_endian);
  message.type = static_cast<Type>(reader.word());
  reader.word();
  reader.word();
  message.command = reader.word();
  message.sequence = reader.word();
  message.is_last = reader.word() == 1;
  message.completion = reader.word();
  message.reason = reader.word();
  return message;
}

Message read_message(std::string_view bytes) {
  Message message = read_header(bytes);
  if (const std::int64_t version = PcfReader(bytes.substr(8), message.is_big_endian).number();
      version < 1 || version > 3)
    throw Unsound(reason::wrong_version, fmt::format("the header has version {}", version));
  PcfReader reader(bytes.substr(header_bytes - 4), message.is_big_endian);
  message.parameters = reader.parameters(reader.number(), false);
  if (!reader.is_at_end()) throw Unsound(reason::wrong_length, "bytes follow the last parameter");
  return message;
}

std::string write_message(const Message& message) {
  PcfWriter writer(message.is_big_endian);
  const int version = message.type == Type::activity || message.type == Type::extended_command ? 3 : 1;
  for (const std::int32_t word : {static_cast<std::int32_t>(message.type), header_bytes, version, message.command,
                                  message.sequence, message.is_last ? 1 : 0, message.completion, message.reason,
                                  static_cast<std::int32_t>(message.parameters.size())})
    writer.number(word);
  for (const Parameter& parameter : message.parameters) writer.parameter(parameter);
  return std::move(writer.bytes);
}

}  // namespace tpmon::pcf
