#include "monitor/cli/format_flags.hpp"

#include <fmt/core.h>

#include <set>

#include "base/text.hpp"
#include "monitor/cli/context.hpp"
#include "monitor/cli/message_flags.hpp"

namespace tpmon::cli {
namespace {

using Framing = dbq::RecordFormat::Framing;

void require_flags(bool holds, const std::string& otherwise) {
  if (!holds) throw Error(Reason::usage, otherwise);
}

dbq::RecordFormat format_of_layout(const std::string& name) {
  definitions::Diagnostics diagnostics(name);
  const definitions::Layout layout = definitions::read_layout(definitions::layout_text(name), diagnostics);
  report_diagnostics(diagnostics, true, "the layout has");
  return dbq::format_of(std::make_shared<const definitions::Layout>(layout));
}

// A file's name says how it is read only where that cannot be wrong.
std::string default_format(const std::string& path) {
  const std::string extension = lower_case(std::filesystem::path(path).extension().string());
  if (extension == ".csv" || extension == ".tsv") {
    throw Error(
        Reason::usage, printable(path) + " needs a --format",
        fmt::format(
            "With --format {}, each row becomes a JSON object named by the header. With --format lines, each "
            "line is put as it is. A --layout also checks totals.",
            extension.substr(1)));
  }
  return extension == ".json" ? "json" : "lines";
}

dbq::RecordFormat framing_of(const Arguments& arguments, const std::string& path) {
  arguments.allow_one_of({"--format", "--layout", "--whole", "--record-length"});
  if (const auto layout = non_empty(arguments, "--layout")) return format_of_layout(*layout);
  dbq::RecordFormat format;
  if (arguments.has("--whole")) {
    format.framing = Framing::whole;
  } else if (const auto length = arguments.integer("--record-length", 1, dbq::longest_body_bytes)) {
    format.framing = Framing::fixed;
    format.length = *length;
  } else {
    const auto stated = arguments.choice("--format", {"lines", "json", "csv", "tsv"});
    const std::string name = stated ? *stated : default_format(path);
    format.framing = name == "lines" ? Framing::lines : name == "json" ? Framing::json : Framing::csv;
    if (name == "tsv") format.separator = '\t';
  }
  return format;
}

std::vector<std::string> parse_column_names(const std::string& text) {
  std::vector<std::string> names = split(text, ',');
  for (std::string& name : names) name = std::string(trim(name));
  const std::set<std::string> different(names.begin(), names.end());
  require_flags(!names.empty() && different.size() == names.size() && !different.contains("") && is_utf8(text),
                "give each column a name of its own, with commas between them");
  return names;
}

void take_csv_flags(dbq::RecordFormat& format, const Arguments& arguments) {
  for (const std::string flag : {"--separator", "--title-rows", "--columns"})
    require_flags(format.framing == Framing::csv || !arguments.has(flag), flag + " needs --format csv");
  arguments.allow_one_of({"--layout", "--columns"});
  if (const auto separator = parsed_flag(arguments, "--separator", parse_separator)) format.separator = separator;
  format.title_rows = arguments.integer("--title-rows", 0).value_or(format.title_rows);
  format.columns = parsed_flag(arguments, "--columns", parse_column_names).value_or(format.columns);
}

void take_encoding(dbq::RecordFormat& format, const Arguments& arguments) {
  const auto stated = parsed_flag(arguments, "--encoding", [](const std::string& name) {
    return equal_ignoring_case(name, dbq::no_encoding) ? dbq::no_encoding : parse_encoding(name);
  });
  if (!stated) return;
  const bool has_fields = format.layout || format.framing == Framing::json || format.framing == Framing::csv;
  require_flags(stated != dbq::no_encoding || !has_fields,
                "JSON, CSV and layouts hold text, so they need an encoding other than binary");
  const bool was_converted = format.layout && stated != format.encoding && stated->starts_with("UTF");
  require_flags(!was_converted || !format.layout->has_binary_fields(),
                "a file with packed or binary fields cannot be in " + *stated);
  format.encoding = stated;
}

}  // namespace

dbq::RecordFormat record_format(const Arguments& arguments, const std::string& path) {
  arguments.allow_one_of({"--key", "--key-field", "--key-bytes"});
  arguments.allow_one_of({"--dedup", "--dedup-field"});
  dbq::RecordFormat format = framing_of(arguments, path);
  format.is_unbroken = arguments.has("--unbroken");
  format.key = non_empty(arguments, "--key");
  format.key_field = non_empty(arguments, "--key-field");
  format.key_bytes = parsed_flag(arguments, "--key-bytes", [](const std::string& text) {
    return parse_byte_range(text, dbq::longest_body_bytes);
  });
  format.dedup = non_empty(arguments, "--dedup");
  format.dedup_field = non_empty(arguments, "--dedup-field");
  take_csv_flags(format, arguments);
  take_encoding(format, arguments);
  require_flags(!format.is_unbroken || format.framing == Framing::fixed, "--unbroken needs --record-length");
  require_flags(!format.key_bytes || (!format.layout && format.framing != Framing::csv),
                "with CSV or a layout, name the key with --key-field");
  return format;
}

}  // namespace tpmon::cli
