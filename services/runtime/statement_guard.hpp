#pragma once

#include <string_view>

namespace tpmon::services {

// Whether a service may run the statement: one that ends the transaction would part the service's work from the
// removal of its message, and COPY cannot travel in a pipeline.
bool allowed_in_service(std::string_view sql);

}  // namespace tpmon::services
