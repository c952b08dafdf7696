#include "dbq/load/files/csv_rows.hpp"

#include <csv.h>
#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/files.hpp"
#include "base/text.hpp"
#include "dbq/load/files/cutter.hpp"

namespace tpmon::dbq {
namespace {

constexpr std::string_view usual_separators = ",;\t|";

}  // namespace

void CsvRows::Free::operator()(csv_parser* parser) const {
  csv_free(parser);
  delete parser;
}

CsvRows::CsvRows(InputBuffer& source, const RecordFormat& format, bool has_header_row)
    : source_(source),
      format_(format),
      awaits_headings_(has_header_row),
      has_header_row_(has_header_row),
      parser_(new csv_parser),
      headings_(format.columns) {
  csv_init(parser_.get(), CSV_STRICT | CSV_STRICT_FINI);
  csv_set_delim(parser_.get(), format.separator.value_or(','));
  // Its buffer grows by this much at a time.
  csv_set_blk_size(parser_.get(), 1 << 20);
}

std::string_view CsvRows::operator[](std::size_t column) const {
  if (column >= size()) return {};
  const std::size_t start = column == 0 ? 0 : ends_[column - 1];
  return std::string_view(cells_).substr(start, ends_[column] - start);
}

bool CsvRows::advance() {
  while (read_row()) {
    if (trim(cells_).empty() || repeats_headings()) continue;
    if (!std::exchange(awaits_headings_, false)) return true;
    take_headings();
  }
  if (source_.ended() && awaits_headings_ && line_ > 0 && format_.title_rows > 0)
    throw source_.refusal(
        fmt::format("the input ends with no header after its {}", counted(format_.title_rows, "title row")));
  return false;
}

bool CsvRows::read_row() {
  if (std::exchange(has_row_, false)) {
    cells_.clear();
    ends_.clear();
  }
  while (!has_row_) {
    const auto line = source_.take_through("\n\r", longest_body_bytes);
    if (!line) {
      if (source_.ended() && row_bytes_ > 0) finish();
      break;
    }
    if (!std::exchange(is_after_return_, line->ends_with('\r')) || *line != "\n") ++line_;
    if (row_bytes_ == 0) source_.place = line_;
    if (line_ > format_.title_rows) parse(row_bytes_ == 0 ? without_seam(*line) : *line);
  }
  return has_row_;
}

void CsvRows::parse(std::string_view line) {
  line = line.substr(0, line.find_last_not_of(end_mark) + 1);
  if (row_bytes_ == 0 && trim(line).empty()) return;
  row_bytes_ += line.size();
  if (row_bytes_ > longest_body_bytes)
    throw source_.refusal("the row is longer than 8 MiB, or a quote in it is never closed", Reason::too_long);
  source_.check_text(line);
  const auto add_cell = [](void* cell, std::size_t size, void* rows) {
    auto& self = *static_cast<CsvRows*>(rows);
    if (self.size() > definitions::most_columns) return;
    self.ends_.push_back(self.cells_.append(static_cast<const char*>(cell), size).size());
  };
  const auto end_row = [](int /*mark*/, void* rows) { static_cast<CsvRows*>(rows)->has_row_ = true; };
  const std::size_t parsed = csv_parse(parser_.get(), line.data(), line.size(), add_cell, end_row, this);
  if (parsed < line.size()) {
    const std::string where =
        fmt::format("byte {}{}", parsed + 1, line_ == source_.place ? "" : fmt::format(" of line {}", line_));
    if (usual_separators.find(line[parsed]) != std::string_view::npos)
      throw Advised(source_.refusal("another mark than the separator follows a quoted cell, at " + where),
                    Situation::other_separator, std::string(1, line[parsed]));
    throw Advised(source_.refusal("a quote stands within a cell, at " + where), Situation::stray_quote);
  }
  if (size() > definitions::most_columns) throw source_.refusal("the row has more than 16,384 cells");
  if (has_row_) row_bytes_ = 0;
}

// The last row may have no line end.
void CsvRows::finish() {
  // In the wrong encoding a whole file can look like that.
  if (awaits_headings_)
    throw Advised(source_.refusal("the input ends within its header, so it is cut short or in another encoding"),
                  Situation::not_text);
  row_bytes_ = 1;
  parse("\n");
  if (!has_row_) throw source_.refusal("a quote in this row is never closed, so the input may have been cut short");
}

void CsvRows::take_headings() {
  for (std::size_t column = 0; column < size(); ++column) headings_.emplace_back(trim((*this)[column]));
  while (headings_.back().empty()) headings_.pop_back();
  const std::string& first = headings_[0];
  if (const std::size_t mark = first.find_first_of(usual_separators);
      headings_.size() == 1 && mark != std::string::npos && !format_.separator) {
    throw Advised(
        source_.refusal(fmt::format("the header is one cell, with '{}' in it", printable(first.substr(mark, 1)))),
        first.starts_with("sep=") ? Situation::separator_line : Situation::other_separator, first.substr(mark, 1));
  }
  std::set<std::string_view> seen;
  for (const std::string& heading : headings_) {
    if (heading.empty()) throw misshapen(fmt::format("column {} of the header has no name", seen.size() + 1));
    if (!seen.insert(heading).second) throw misshapen("the header has two columns named " + heading.substr(0, 100));
  }
}

// As it is at each seam of files that were joined.
bool CsvRows::repeats_headings() const {
  if (headings_.size() < 2) return false;
  for (std::size_t column = 0; column < std::max(size(), headings_.size()); ++column) {
    if (trim((*this)[column]) != (column < headings_.size() ? headings_[column] : std::string_view())) return false;
  }
  return true;
}

Advised CsvRows::misshapen(const std::string& problem) const {
  return {source_.refusal(problem), Situation::misshapen_row};
}

void CsvRows::check_width(std::size_t fewest, std::size_t most) const {
  if (size() >= fewest && (size() <= most || ends_[most - 1] == cells_.size())) return;
  const std::string problem =
      fmt::format("it has {}, and {} {}", counted(std::ssize(ends_), "cell"),
                  has_header_row_ ? "the header has" : "must have", size() < fewest ? fewest : most);
  const std::size_t mark = size() == 1 ? cells_.find_first_of(usual_separators) : std::string::npos;
  if (mark != std::string::npos && cells_[mark] != format_.separator.value_or(','))
    throw Advised(source_.refusal(problem), Situation::other_separator, cells_.substr(mark, 1));
  throw misshapen(problem);
}

std::size_t CsvRows::column_of(const std::string& heading) const {
  const auto found = std::ranges::find(headings_, heading);
  if (found != headings_.end()) return found - headings_.begin();
  const std::string near = suggestion(heading, headings_);
  throw Error(
      Reason::refused,
      fmt::format("{} has no column {}{}", source_.input.name(), heading,
                  near.empty() ? fmt::format("; it has {}", fmt::join(headings_, ", ")).substr(0, 300) : near));
}

}  // namespace tpmon::dbq
