#pragma once

// A file's bytes through the one reader, with no database.

#include <fmt/core.h>
#include <sys/mman.h>

#include "dbq/load/files/records.hpp"

namespace tpmon::test {

// Each record's body and a '|', after its key and a '=' if it has one. Throws as the reader does.
inline std::string records_of(const std::string& bytes, const dbq::RecordFormat& format) {
  const Descriptor file(memfd_create("records", 0), "make a file");
  if (write(file.get(), bytes.data(), bytes.size()) != std::ssize(bytes)) fail_system("cannot write the file");
  dbq::RecordReader reader(fmt::format("/proc/self/fd/{}", file.get()), format);
  const std::int64_t checked = reader.check(0);
  std::string all;
  std::int64_t count = 0;
  for (const dbq::Record* record = nullptr; (record = reader.next()) != nullptr; ++count)
    all += (record->key.empty() ? "" : record->key + "=") + record->body + "|";
  if (count != checked) throw std::logic_error("the second pass gave other records than the first");
  return all;
}

// The same, or '!' and the error without the file's name.
inline std::string outcome_of(const std::string& bytes, const dbq::RecordFormat& format) try {
  return records_of(bytes, format);
} catch (const Error& error) {
  const std::string_view text = error.what();
  return "!" + std::string(text.starts_with('/') ? text.substr(text.find(' ') + 1) : text);
}

inline dbq::RecordFormat with_layout(const std::string& yaml) {
  definitions::Diagnostics diagnostics("layout");
  const auto layout = std::make_shared<const definitions::Layout>(definitions::read_layout(yaml, diagnostics));
  if (diagnostics.errors() > 0) throw Error(Reason::definitions, diagnostics.describe(diagnostics.all().front()));
  return dbq::format_of(layout);
}

}  // namespace tpmon::test
