#include "monitor/cli/advice.hpp"

#include <fmt/core.h>

#include "base/properties.hpp"
#include "base/sqlstates.hpp"
#include "base/values.hpp"

namespace tpmon::cli {
namespace {

std::string advice_for_encoding(const std::string& likely, const dbq::RecordFormat& format) {
  using Framing = dbq::RecordFormat::Framing;
  if (!likely.empty()) return "It looks like " + likely + ": read it with --encoding " + likely + ".";
  std::string name = "Name its encoding, as in --encoding CP932, WINDOWS-1252 or IBM037.";
  if (format.layout || format.framing == Framing::csv || format.framing == Framing::json) return name;
  if (format.framing != Framing::lines) return name + " With --encoding binary, its bytes pass unchanged.";
  return name +
         " Records of one length need --record-length N or --layout. With --encoding binary, the bytes of each "
         "line pass unchanged.";
}

std::string advice_for_length(const dbq::RecordFormat& format) {
  if (format.layout && format.layout->encoding == utf8)
    return "Check that the file is complete, and is one of this layout, whose length counts bytes and not "
           "characters. If it is not UTF-8, name its --encoding.";
  if (!format.layout) {
    return "Check --record-length, which counts bytes without the line end, and that the file is complete. If its "
           "records are not text, add --encoding binary.";
  }
  return "Check that the file is complete, and is one of this layout. If an editor has saved it as UTF-8 or "
         "UTF-16, say so with --encoding.";
}

std::string advice_for(const dbq::Advised& error, const dbq::RecordFormat& format) {
  using dbq::Situation;
  const std::string& subject = error.subject;
  switch (error.situation) {
    case Situation::not_text: return advice_for_encoding(subject, format);
    case Situation::gzip_input: return "It looks compressed: pipe it in from gzip -dc.";
    case Situation::archive_input:
      return "It looks like a zip file or a workbook: unpack it, or save the sheet as CSV.";
    case Situation::several_arrays: return "If each line is an array that is one message, use --format lines.";
    case Situation::other_separator:
      return "If that is its separator, add --separator " + (subject == "\t" ? "tab" : "'" + subject + "'") + ".";
    case Situation::separator_line: return "Add --title-rows 1 --separator '" + subject + "'.";
    case Situation::stray_quote:
      return "Put such a cell in quotes, and double each quote in it. If the cells have another separator, add "
             "--separator.";
    case Situation::misshapen_row:
      return "If lines stand above the header, pass over them with --title-rows N. A cell that holds the separator "
             "needs quotes.";
    case Situation::wrong_record_length: return advice_for_length(format);
    case Situation::line_end_in_record:
      return format.layout ? advice_for_length(format)
                           : "Check --record-length. If such bytes belong to its records, add --encoding binary.";
    case Situation::binary_fields:
      return "Describe its fields with --layout, or keep its bytes with --encoding binary.";
    case Situation::unknown_record:
      return format.framing == dbq::RecordFormat::Framing::csv
                 ? "If it is a title, pass over it with --title-rows N."
                 : "If the file has another encoding than the layout, name it with --encoding.";
    case Situation::wrong_total: return "Have its sender make the file again.";
    case Situation::one_id_for_many:
      return "--dedup gives one id. Use --dedup-field, or --whole if the input is one message.";
    case Situation::never_fits_at_once: return "Raise its capacity, or use --job in place of --atomic.";
    case Situation::job_running: return "tpmon job status " + subject + " shows its progress.";
    case Situation::file_of_another_job:
      return "Use --job " + subject + " to finish that job, or --again to load it a second time.";
    case Situation::job_elsewhere:
      return "Give this load another name, or run tpmon job forget " + subject + " first.";
    case Situation::jobs_unreachable: return "To load the file without that check, add --again.";
    case Situation::job_of_another_file:
      return "Rerun with the original file. If records were only added at its end, put those with --skip " +
             subject + " in place of --job. Under a new job name, every record would be put again.";
    case Situation::job_with_other_terms: return "Rerun it with: " + subject + "\n";
    case Situation::too_long_to_replay: return error.hint() + " To correct one, use --id and --body.";
    case Situation::body_with_line_end:
      return "Use --json, which keeps messages apart, or -n 1 to print one whole.";
    case Situation::id_in_several_homes: return "Add -q ORIGIN.";
    case Situation::correction_of_many: return "It needs --id.";
    case Situation::unknown_dead_id:
      return "An id is not the number that a message had on its queue. tpmon dead list shows both.";
    case Situation::not_administrator: break;
  }
  return {};
}

// The authority with which others can do what the command does, and where.
std::string way_without_administrator(const std::string& command) {
  const auto in_console = [](const char* rights) {
    return fmt::format("A user with {} on the queue can do this in the web console.", rights);
  };
  const auto is_among = [&](std::initializer_list<const char*> names) {
    return std::ranges::count(names, command) > 0;
  };
  if (command == "put") return "With +put on the queue, a role can call dbq.put in SQL, and a user can give --url.";
  if (command == "get") return "With +get on the queue, a role can call dbq.get in SQL, and a user can give --url.";
  if (command == "call") return "With +put on the queue, a user can give --url.";
  if (command == "pub" || command == "sub") return "With +" + command + " on the topic, a user can give --url.";
  if (is_among({"eedbqstop", "eedbqstart", "eedbqinhibit", "key hold", "key release"})) return in_console("+chg");
  if (is_among({"eedbqskip", "key skip", "dead purge", "delayed cancel", "job cancel"}))
    return in_console("+chg and +get");
  if (is_among({"dead replay", "schedule run", "schedule pause", "schedule resume"}))
    return in_console("+chg and +put");
  if (is_among({"audit", "key show"}))
    return "With +browse on a queue, a role can read dbq.audit and run tpmon find.";
  if (is_among({"top", "status", "drain", "schedule list"}))
    return "With +dsp on a queue, a role can run eedbqls and read dbq.schedules.";
  return {};
}

}  // namespace

std::string hint_for(const Error& error, const dbq::RecordFormat& format) {
  if (const auto* advised = dynamic_cast<const dbq::Advised*>(&error)) return advice_for(*advised, format);
  if (error.sqlstate() == sqlstate_of("needs_force")) return error.hint() + " Or force the move with -f.";
  if (error.sqlstate() == sqlstate_of("superseded"))
    return "Deploy the newer files here, or start with --no-apply. To go back to these, run tpmon apply.";
  if (error.sqlstate() == sqlstate_of("overtaken"))
    return "Nothing was moved. Let those run or set them aside first, or accept that order with --behind.";
  return error.hint();
}

std::string hint_for_command(const std::string& command, const Error& error) {
  const auto* advised = dynamic_cast<const dbq::Advised*>(&error);
  if (advised == nullptr || advised->situation != dbq::Situation::not_administrator) return hint_for(error);
  const std::string way = way_without_administrator(command);
  return "Only that role and its members can run " + command + "." + (way.empty() ? "" : " " + way);
}

Error explain(const dbq::LoadFailure& cause, const dbq::Load& request, bool could_be_job) {
  using dbq::Ending;
  const Ending ending = cause.ending;
  const dbq::LoadProgress& progress = cause.progress;
  std::string hint = cause.advised ? advice_for(*cause.advised, request.format) : cause.hint();
  if (!hint.empty() && !hint.ends_with('\n')) hint += " ";
  if (cause.sqlstate() == sqlstate_of("job_cancelled"))
    return {cause.reason(), cause.what(), cause.hint(), cause.sqlstate()};
  const std::int64_t in = progress.skipped + progress.committed;
  if ((progress.job_records ? in : progress.committed) + progress.in_doubt == 0) {
    const char* rerun = ending == Ending::changed_input  ? " Run it again once the file is complete."
                        : ending == Ending::interruption ? " Run the same command again."
                                                         : "";
    return {cause.reason(), cause.what(), hint + "No record was put." + rerun, cause.sqlstate()};
  }

  std::string message = cause.what();
  message += progress.job_records ? fmt::format("\n{} of {} records are in", in, *progress.job_records)
                                  : fmt::format("\n{} record{} in", in, in == 1 ? " is" : "s are");
  if (progress.in_doubt > 0)
    message += fmt::format(", and it is unknown whether the next {} are", progress.in_doubt);
  if (ending == Ending::changed_input && !progress.job_records) {
    return {Reason::partly_done, message,
            fmt::format(
                "They are all from the file as it was. If it still starts with them, run it again with --skip {}.",
                in)};
  }
  if (ending == Ending::changed_input) {
    return {cause.reason(), message,
            fmt::format("They are all from the file as it was. To finish the job, restore that file and run the "
                        "same command again.\nTo put only what follows them in the new file, use --skip {} in "
                        "place of --job. To put all of the new file, give it a new job name.",
                        in)};
  }
  if (ending != Ending::bad_record && (progress.job_records || request.format.has_dedup())) {
    return {cause.reason(), message, hint + "Run the same command again to continue; no record will be repeated.",
            cause.sqlstate()};
  }
  std::string advice = fmt::format("To continue, {}run it again with --skip {}",
                                   ending == Ending::bad_record ? "mend that and " : "", in);
  if (progress.in_doubt > 0) advice += fmt::format(", or with --skip {} if those arrived", in + progress.in_doubt);
  if (progress.chosen_queue)
    advice += fmt::format(", and -q {} in place of -d to keep the order", *progress.chosen_queue);
  return {Reason::partly_done, message,
          hint + advice +
              (could_be_job && ending != Ending::bad_record ? ". With --job, a rerun finds its own place." : ".")};
}

dbq::JobTerms job_terms_of(const dbq::Load& request) {
  std::string text;
  const auto add = [&](const char* flag, const std::optional<std::string>& value) {
    if (value) text += fmt::format("{}{} {}", text.empty() ? "" : " ", flag, *value);
  };
  const dbq::RecordFormat& format = request.format;
  add("--key", format.key);
  add("--key-field", format.key_field);
  if (format.key_bytes) add("--key-bytes", fmt::format("{}-{}", format.key_bytes->from, format.key_bytes->to));
  add("--dedup", format.dedup);
  add("--dedup-field", format.dedup_field);
  if (request.timing.delay) add("--delay", format_duration(*request.timing.delay));
  if (request.timing.due) add("--due", format_time(*request.timing.due));
  if (request.timing.expiry) add("--expiry", format_duration(*request.timing.expiry));
  add("--reply-to", request.reply_to);
  add("--correlation-id", request.correlation_id);
  for (const NamedValue& each : parse_properties(dbq::text_or_null(request.properties)))
    add("--property", each.name + "=" + each.value);
  dbq::JobTerms terms = request.job_terms;
  add("--then", terms.then_queue);
  terms.target = (request.target.is_group ? "-d " : "-q ") + request.target.name;
  terms.options = text + (!terms.keeps_results ? "" : text.empty() ? "--results" : " --results");
  return terms;
}

}  // namespace tpmon::cli
