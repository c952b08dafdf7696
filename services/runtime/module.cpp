#include "services/runtime/module.hpp"

#include <cxxabi.h>
#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>
#include <tpmon/ee.h>

#include <cstdlib>

#include "services/runtime/cobol/runtime.hpp"
#include "services/runtime/process_state.hpp"
#include "services/runtime/transaction.hpp"

namespace tpmon::services {
namespace {

using Entry = void (*)(char*, EEULONG*, char*, EEULONG*, EERPC_INTERFACE_TBL*);
using BatchEntry = void (*)(const EEDBQ_MESSAGE*, EEULONG);

// One byte more than a message may have, so that a length left as it arrived is told from any reply.
constexpr EEULONG reply_buffer_bytes = dbq::longest_body_bytes + 1;

// A service that has called another keeps its own buffer meanwhile.
class ReplyBuffer {
 public:
  ReplyBuffer() {
    // Not cleared, so only the pages that a service writes take memory.
    if (spare().empty()) spare().push_back(std::make_unique_for_overwrite<char[]>(reply_buffer_bytes));
    bytes_ = std::move(spare().back());
    spare().pop_back();
  }
  ReplyBuffer(const ReplyBuffer&) = delete;
  ReplyBuffer& operator=(const ReplyBuffer&) = delete;
  ~ReplyBuffer() { spare().push_back(std::move(bytes_)); }

  [[nodiscard]] char* data() const { return bytes_.get(); }

 private:
  static std::vector<std::unique_ptr<char[]>>& spare() {
    thread_local std::vector<std::unique_ptr<char[]>> buffers;
    return buffers;
  }

  std::unique_ptr<char[]> bytes_;
};

EERPC_INTERFACE_TBL details_of(Transaction& transaction, const dbq::Message& message) {
  return {.service = transaction.frame().service.c_str(),
          .service_group = transaction.host().monitor_name().c_str(),
          .queue = transaction.reader().source().name.c_str(),
          .id = message.id,
          .seq = static_cast<EEULONG>(message.seq),
          .key = message.key,
          .dedup = message.dedup,
          .correlation_id = message.correlation_id,
          .reply_to = message.reply_to,
          .sender = message.sender,
          .put_at = message.put_at.time_since_epoch().count(),
          .attempt = message.rollbacks + 1,
          .job = message.job,
          .record = message.record,
          .topic = message.topic};
}

std::string type_of_current_exception() {
  const std::type_info* type = abi::__cxa_current_exception_type();
  const std::unique_ptr<char, decltype(&std::free)> name(
      type == nullptr ? nullptr : abi::__cxa_demangle(type->name(), nullptr, nullptr, nullptr), std::free);
  return name ? name.get() : "an exception";
}

// Returns whether the module's code ran to its end.
template <class Code>
bool run_user_code(Transaction& transaction, Code code) {
  try {
    const ModuleScope scope;
    code();
    return true;
  } catch (const Unwind&) {
    return false;
  } catch (const abi::__forced_unwind&) {
    throw;
  } catch (const std::exception& error) {
    transaction.fail(Cause::fault, fmt::format("{} escaped: {}", type_of_current_exception(), error.what()));
  } catch (...) {
    transaction.fail(Cause::fault, type_of_current_exception() + " escaped");
  }
  return false;
}

class ModuleService : public Module {
 public:
  void run(Transaction& transaction) const final {
    const auto messages = transaction.given();
    transaction.host().entering(messages);
    answer(transaction);
    for (std::size_t index = 0; index < messages.size(); ++index) {
      if (messages[index].call == nullptr) continue;
      transaction.turn_to(index);
      if (!transaction.frame().reply) transaction.reply("");
    }
    transaction.service_returned();
    // The time limit covers the service's queued statements too.
    if (transaction.settings().timeout.count() > 0) transaction.attempt([&] { transaction.pipeline().flush(); });
    transaction.host().leaving();
  }

  [[nodiscard]] bool in_process() const final { return true; }
};

class MessageModule final : public ModuleService {
 public:
  MessageModule(Entry entry, bool cobol, std::filesystem::path directory)
      : entry_(entry), cobol_(cobol), directory_(std::move(directory)) {}

  // libcob is not thread-safe. A mutex around the call would deadlock with row locks, unseen by PostgreSQL.
  [[nodiscard]] bool exclusive() const override { return cobol_; }

  void answer(Transaction& transaction) const override {
    const dbq::Message& message = transaction.frame().message;
    const ReplyBuffer out;
    EERPC_INTERFACE_TBL details = details_of(transaction, message);
    EEULONG in_length = message.body.size();
    EEULONG out_length = reply_buffer_bytes;
    forget_cobol_error();
    std::optional<CobolScope> cobol;
    if (cobol_) cobol.emplace(directory_);
    // The service may write to its input: a message that runs again is read again.
    char* in = const_cast<char*>(message.body.data());
    if (!run_user_code(transaction, [&] { entry_(in, &in_length, out.data(), &out_length, &details); })) return;
    const bool wanted = message.wants_reply() || transaction.is_in_call();
    if (!wanted || out_length == 0 || out_length == reply_buffer_bytes) return;
    if (out_length > reply_buffer_bytes) {
      return transaction.fail(Cause::fault,
                              fmt::format("it set *out_len to {}, past the end of its buffer", out_length));
    }
    transaction.reply({out.data(), out_length});
  }

 private:
  Entry entry_;
  bool cobol_;
  std::filesystem::path directory_;
};

class BatchModule final : public ModuleService {
 public:
  explicit BatchModule(BatchEntry entry) : entry_(entry) {}

  [[nodiscard]] bool takes_batch() const override { return true; }
  [[nodiscard]] bool exclusive() const override { return false; }

  void answer(Transaction& transaction) const override {
    const std::span<const dbq::Message> messages =
        transaction.is_in_call() ? std::span(&transaction.frame().message, 1) : transaction.given();
    std::vector<EEDBQ_MESSAGE> given;
    given.reserve(messages.size());
    for (const dbq::Message& each : messages)
      given.push_back({each.body.data(), each.body.size(), details_of(transaction, each)});
    run_user_code(transaction, [&] { entry_(given.data(), given.size()); });
  }

 private:
  BatchEntry entry_;
};

// dlsym also searches the libraries that a module uses, and would find the C library's `send` or `index`.
void* own_symbol(void* module, const std::string& name) {
  void* symbol = dlsym(module, name.c_str());
  void* own = nullptr;
  void* found_in = nullptr;
  Dl_info info{};
  dlinfo(module, RTLD_DI_LINKMAP, &own);
  return symbol != nullptr && dladdr1(symbol, &info, &found_in, RTLD_DL_LINKMAP) != 0 && found_in == own ? symbol
                                                                                                         : nullptr;
}

}  // namespace

std::shared_ptr<Module> module_service(const std::vector<std::filesystem::path>& modules,
                                       const std::string& entry) {
  // A module runs code as it is loaded.
  const ModuleScope scope;
  std::vector<std::string> searched;
  for (const auto& path : modules) {
    void* module = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (module == nullptr) {
      throw Error(Reason::definitions,
                  fmt::format("cannot load module {}: {}", path.filename().string(), dlerror()),
                  "It must be a shared library, and each library that it needs must load. Its path is relative to "
                  "the definitions file.");
    }
    if (void* symbol = own_symbol(module, "tpmon_batch_service_" + entry))
      return std::make_shared<BatchModule>(reinterpret_cast<BatchEntry>(symbol));
    for (const std::string& name : {"tpmon_service_" + entry, entry, cobol_symbol(entry)}) {
      if (void* symbol = own_symbol(module, name)) {
        return std::make_shared<MessageModule>(reinterpret_cast<Entry>(symbol), adopt_if_cobol(module, path),
                                               path.parent_path());
      }
    }
    searched.push_back(path.string());
  }
  throw Error(Reason::definitions, fmt::format("there is no entry {} in {}", entry, fmt::join(searched, " or ")),
              "An entry is a TPMON_SERVICE, a TPMON_BATCH_SERVICE, an extern \"C\" function that is not static, or "
              "a COBOL PROGRAM-ID.");
}

}  // namespace tpmon::services
