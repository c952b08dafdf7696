#pragma once

// A COBOL data item as a SQL value. A number keeps its exact value in both directions, or is refused.

#include <string>

#include "services/runtime/cobol/libcob.hpp"

namespace tpmon::services {

struct BadValue {
  const char* why;  // It follows a name for the item, and quotes no data.
  bool does_not_fit = false;
};

// Text less its trailing spaces, or a number as SQL writes it. Throws BadValue.
std::string value_of(const cob_field& item);

// `value` is null for NULL. Returns false if text was cut short. Throws BadValue, and leaves the item as it was.
bool store_value(const char* value, const cob_field& item);

}  // namespace tpmon::services
