#pragma once

// One pass over a source, which cuts it into records. There is a cutter for each format.

#include <memory>

#include "base/json.hpp"
#include "dbq/load/files/format.hpp"
#include "dbq/load/files/input_buffer.hpp"
#include "dbq/pg/limits.hpp"

namespace tpmon::dbq {

// What DOS and some transfer tools put after a file's last line.
constexpr char end_mark = '\x1a';

// Without the marks that stand where files were joined: the end of one, and the byte-order mark of the next.
std::string_view without_seam(std::string_view line);

// Whatever it finds wrong it throws, naming the place.
class Cutter {
 public:
  explicit Cutter(InputBuffer& source) : source_(source) {}
  Cutter(const Cutter&) = delete;
  Cutter& operator=(const Cutter&) = delete;
  virtual ~Cutter() = default;

  // Moves to the next record. It never reads, so false means that the source has ended or must be filled first.
  virtual bool advance() = 0;
  // These three examine that record.
  virtual std::string_view body() = 0;
  // Unless the format has fields of its own, the body must be a JSON object.
  virtual std::string field(const std::string& name);
  virtual std::string part(const ByteRange& bytes) { return std::string(part_of(body(), bytes)); }

  // After the last record: each control total that has been checked.
  [[nodiscard]] virtual Json totals() const;

 protected:
  // These throw if the record is longer than a message may be, or too short for those bytes.
  void check_length(std::size_t bytes) const;
  [[nodiscard]] std::string_view part_of(std::string_view record, const ByteRange& bytes) const;

  InputBuffer& source_;
};

std::unique_ptr<Cutter> line_cutter(InputBuffer& source, const RecordFormat& format);
std::unique_ptr<Cutter> whole_cutter(InputBuffer& source, const RecordFormat& format);
std::unique_ptr<Cutter> json_cutter(InputBuffer& source);
std::unique_ptr<Cutter> csv_cutter(InputBuffer& source, const RecordFormat& format);

}  // namespace tpmon::dbq
