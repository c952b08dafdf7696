#pragma once

// Each data record of a file with a layout is a record, once the headers and trailers around it have been checked.

#include "dbq/load/files/fixed_records.hpp"

namespace tpmon::dbq {

// `reading` is for a fixed-length layout.
std::unique_ptr<Cutter> layout_cutter(InputBuffer& source, const RecordFormat& format,
                                      const std::optional<std::pair<FixedForm, Reading>>& reading);

}  // namespace tpmon::dbq
