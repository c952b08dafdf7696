#include "contender.hpp"

namespace bench {

void Contender::load(int queue, const std::string& file) {
  std::ifstream lines(trial.directory / file);
  std::vector<std::string> chunk(chunk_size());
  while (lines) {
    std::size_t size = 0;
    while (size < chunk.size() && std::getline(lines, chunk[size])) ++size;
    if (size > 0) load_chunk(queue, std::span(chunk).first(size));
  }
}

void Contender::load_chunk(int queue, std::span<const std::string> bodies) {
  trial.sql.query(put_many(queue), {text_array(bodies)});
}

double Contender::drain(std::int64_t messages) {
  start();
  return seconds_for([&] {
    await([&] { return trial.tally.count >= messages; });
    stop();
  });
}

std::vector<std::string> script_command(Work work) {
  if (work == Work::post_python) return {"/usr/bin/python3", SOURCE_DIR "/tests/bench/peers/bank.py"};
  if (work == Work::post_node) return {"node", SOURCE_DIR "/tests/bench/peers/bank.cjs"};
  return {};
}

tpmon::dbq::Array text_array(std::span<const std::string> bodies) {
  tpmon::dbq::Array array(tpmon::dbq::Array::Of::text);
  for (const std::string& body : bodies) array.add(body);
  return array;
}

}  // namespace bench
