#include "dbq/catalog/deployment.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/digest.hpp"
#include "base/files.hpp"
#include "base/host.hpp"

namespace tpmon::dbq {
namespace {

// ":NUMBER", unless the script has that line twice. The database may have counted from a function's body.
std::string place_of(const std::string& line, std::string_view script) {
  const std::size_t at = script.find(line);
  if (line.empty() || at == std::string::npos || at != script.rfind(line)) return "";
  return fmt::format(":{}", 1 + std::ranges::count(script.substr(0, at), '\n'));
}

std::int64_t written_at(const std::filesystem::path& file) {
  struct stat status {};
  return stat(file.c_str(), &status) == 0 ? status.st_mtime : 0;
}

}  // namespace

Deployment::Deployment(const definitions::Definitions& definitions, const std::string& catalog)
    : definitions_(definitions), written_at_s_(written_at(definitions.file)) {
  Digest digest;
  digest.add(catalog);
  for (const std::string& name : definitions.setup) {
    const Script& script = scripts_.emplace_back(Script{name, read_text_file(definitions.resolve(name))});
    digest.add(fmt::format("\n{} {}\n", name, script.sql.size())).add(script.sql);
    written_at_s_ = std::max(written_at_s_, written_at(definitions.resolve(name)));
  }
  digest_ = digest.hex();
}

Params Deployment::identity(Connection& connection) const {
  return {definitions_.name, digest_, connection.storable(host_name() + ":" + definitions_.file.string()),
          written_at_s_};
}

void Deployment::check_not_superseded(Connection& connection) const {
  connection.query("SELECT dbq_store.check_not_superseded($1, $2, $3, to_timestamp($4))", identity(connection));
}

void Deployment::record(Connection& connection) const {
  connection.query("SELECT dbq_store.record_deployment($1, $2, $3, to_timestamp($4))", identity(connection));
}

std::vector<std::string> Deployment::run_scripts(Connection& connection, bool dry_run) const {
  std::vector<std::string> ran;
  std::vector<const Script*> unchanged;
  for (const Script& script : scripts_) {
    const Result changed = connection.query(
        "INSERT INTO dbq_store.setup_script AS s VALUES ($1, $2, sha256($3)) ON CONFLICT (reader, name)"
        " DO UPDATE SET digest = excluded.digest WHERE s.digest <> excluded.digest",
        {definitions_.name, script.name, Bytes{script.sql}});
    if (changed.affected_rows() == 0) {
      unchanged.push_back(&script);
      continue;
    }
    if (!dry_run) run(connection, script);
    ran.push_back(script.name);
  }
  std::vector<std::string> missing = unchanged.empty() ? std::vector<std::string>{} : missing_functions(connection);
  for (const Script* script : unchanged) {
    if (missing.empty() || !restores_function(connection, *script, missing, dry_run)) continue;
    ran.push_back(script->name);
    missing = missing_functions(connection);
  }
  if (!ran.empty()) connection.query("SELECT dbq_store.touch_served_queues()");
  return ran;
}

std::vector<std::string> Deployment::missing_functions(Connection& connection) const {
  return connection.query("SELECT dbq_store.missing_functions($1)", {definitions_.name}).texts();
}

// A script that turns out not to bring a function back is undone, or it would run at every apply.
bool Deployment::restores_function(Connection& connection, const Script& script,
                                   const std::vector<std::string>& missing, bool dry_run) const {
  const Result made =
      connection.query("SELECT FROM unnest($2::text[]) name WHERE dbq_store.creates_function($1, name)",
                       {script.sql, text_array(missing)});
  if (made.rows() == 0 || dry_run) return made.rows() > 0;
  connection.script("SAVEPOINT script");
  run(connection, script);
  const bool restored = missing_functions(connection).size() < missing.size();
  connection.script(restored ? "RELEASE script" : "ROLLBACK TO script");
  return restored;
}

void Deployment::run(Connection& connection, const Script& script) const {
  try {
    // Through EXECUTE, a COMMIT in the script is an error and cannot end this transaction.
    connection.query("SELECT dbq_store.run_script($1)", {script.sql});
  } catch (const Error& error) {
    if (error.reason() != Reason::failed) throw;
    throw Error(Reason::definitions,
                fmt::format("{}{}: {}", definitions_.resolve(script.name).string(),
                            place_of(error.sql_line, script.sql), error.what()),
                "Nothing was applied. A setup script holds plain SQL, with no BEGIN or COMMIT, and must be safe to "
                "run again.");
  }
}

}  // namespace tpmon::dbq
