#include "monitor/cli/changes.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "base/files.hpp"
#include "dbq/load/files/records.hpp"
#include "monitor/cli/output.hpp"

namespace tpmon::cli {

void print_changes(const Context& context, const Json& results, const std::string& prefix) {
  if (context.json()) return print_json(results);
  for (const Json& each : results)
    fmt::print("{}{}: {}\n", prefix, display(each["queue"]), display(each["result"]));
}

std::optional<std::string> corrected_body(const Arguments& arguments) {
  const auto file = arguments.text("--body");
  if (!file) return std::nullopt;
  dbq::RecordReader reader(*file, {.framing = dbq::RecordFormat::Framing::whole});
  const auto whole = reader.next();
  std::string body = whole ? std::string(whole->body) : "";
  if (without_byte_order_mark(body) != body)
    print_warning(*file + " starts with a byte-order mark, which stays in the body");
  return body;
}

}  // namespace tpmon::cli
