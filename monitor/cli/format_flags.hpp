#pragma once

// The flags that say how a file is read, and where each record has its key and its dedup id.

#include "base/options.hpp"
#include "dbq/load/files/format.hpp"

namespace tpmon::cli {

inline const std::vector<Option> format_options{
    {"--format", "lines|json|csv|tsv", "default lines, or json for a file named .json"},
    {"--layout", "zengin|nacha|FILE", "read a file of typed records, and check its control totals"},
    {"--whole", "", "the input is one message"},
    {"--record-length", "N", "each record has N bytes, with or without a line end after it"},
    {"--unbroken", "", "with --record-length: each N bytes are a message, whatever they hold"},
    {"--encoding", "NAME|binary", "the input's, as iconv names it; default UTF-8"},
    {"--separator", "MARK|tab", "between the cells of a CSV file"},
    {"--title-rows", "N", "the lines above a CSV file's header"},
    {"--columns", "NAME,NAME", "the names for a CSV file that has no header"},
    {"--key", "K", "the key; a group puts one key's messages on one queue"},
    {"--key-field", "NAME", "take the key from this field or column"},
    {"--key-bytes", "FROM-TO", "take the key from these bytes, counted from 1"},
    {"--dedup", "ID", "drop the one message if this id was put before"},
    {"--dedup-field", "NAME", "take each dedup id from this field or column"}};

dbq::RecordFormat record_format(const Arguments& arguments, const std::string& path);

}  // namespace tpmon::cli
