#pragma once

// Adds up a layout's records, and compares the sums with the control totals of their batch and their file.

#include "dbq/load/files/fields.hpp"

namespace tpmon::dbq {

enum class Scope { batch, file };

class Totals {
 public:
  Totals(InputBuffer& source, const definitions::Layout& layout);

  void open(Scope scope);
  // Adds a record to the sums, and notes any totals that it states.
  void add(const TypedRecord& record);
  // Throws if one of that scope's totals is wrong.
  void close(Scope scope);

  // Each total, added up over all the batches or files that stated it.
  [[nodiscard]] Json report() const;

 private:
  struct Control {
    std::string name;
    Scope scope;
    const definitions::Field* field;
    Number sum;
    std::optional<Number> stated;
    std::int64_t stated_at = 0;
    Number overall;
    std::int64_t times = 0;
  };
  // What records of one type have to do with one control.
  struct Part {
    std::size_t control;
    std::optional<std::size_t> field;  // With none, the record counts as one.
    std::optional<std::size_t> where;
  };

  void check(Control& control);
  void add_to(Number& sum, const Number& more, const Control& control) const;

  InputBuffer& source_;
  std::vector<Control> controls_;
  std::vector<std::vector<Part>> adds_;    // By type of record.
  std::vector<std::vector<Part>> states_;  // The same.
};

}  // namespace tpmon::dbq
