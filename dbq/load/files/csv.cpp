// Each row of a CSV file is a record: a JSON object of strings, named by the header.

#include "dbq/load/files/csv_rows.hpp"
#include "dbq/load/files/cutter.hpp"

namespace tpmon::dbq {
namespace {

class CsvCutter final : public Cutter {
 public:
  CsvCutter(InputBuffer& source, const RecordFormat& format)
      : Cutter(source), rows_(source, format, format.columns.empty()) {}

  bool advance() override { return rows_.advance(); }

  std::string_view body() override {
    if (leads_.empty()) make_leads();
    rows_.check_width(leads_.size(), leads_.size());
    json_.clear();
    for (std::size_t column = 0; column < leads_.size(); ++column)
      append_json_string(json_ += leads_[column], rows_[column]);
    json_ += '}';
    check_length(json_.size());
    return json_;
  }

  std::string field(const std::string& name) override { return std::string(rows_[rows_.column_of(name)]); }

 private:
  void make_leads() {
    for (const std::string& heading : rows_.headings()) {
      std::string lead = leads_.empty() ? "{" : ",";
      append_json_string(lead, heading);
      leads_.push_back(lead + ":");
    }
  }

  CsvRows rows_;
  std::vector<std::string> leads_;  // What stands before each column's value.
  std::string json_;
};

}  // namespace

std::unique_ptr<Cutter> csv_cutter(InputBuffer& source, const RecordFormat& format) {
  return std::make_unique<CsvCutter>(source, format);
}

}  // namespace tpmon::dbq
