// A store in a folder: LMDB for the logs, and a file for each generation.

#include "store/embedded_store.h"

#include <thread>

#include "aggregate/tile_bytes.h"
#include "base/parallel.h"
#include "base/random.h"
#include "files/file_lock.h"
#include "store/convoy.h"
#include "store/ledger.h"
#include "store/table_file.h"

namespace tilesaw {
namespace {

namespace fs = std::filesystem;

constexpr const char* kLogFile = "log.mdb";
constexpr const char* kLockFile = "compaction.lock";
constexpr std::string_view kTablePrefix = "tiles-";
constexpr std::string_view kPartsPrefix = "tile-parts-";

fs::path table_path(const fs::path& folder, uint64_t generation) {
  return folder / fmt::format("{}{}", kTablePrefix, generation);
}

bool is_numbered(const std::string& name, std::string_view prefix) {
  return name.starts_with(prefix) && name.find_first_not_of("0123456789", prefix.size()) == std::string::npos;
}

// Those replaced, and those never finished. A reader keeps the file that it has mapped. Returns the current one.
uint64_t remove_other_generations(const fs::path& folder, const lmdb::Database& database) {
  uint64_t current = 0;
  database.read([&](const lmdb::Transaction& transaction) { current = ledger::generation(transaction); });
  for (const fs::path& file : fs::directory_iterator(folder)) {
    const std::string name = file.filename();
    if (is_numbered(name, kTablePrefix) && file != table_path(folder, current)) fs::remove(file);
    // A share that is still writing may keep its folder until the next load.
    if (std::error_code busy; is_numbered(name, kPartsPrefix)) fs::remove_all(file, busy);
  }
  return current;
}

// A file of its own for each attempt, in a folder that goes when the load ends. Its name is the receipt.
class FileShare final : public LoadShare {
 public:
  FileShare(const fs::path& parts, size_t tables)
      : name_(std::to_string(random_number())), writer_(parts / name_, tables) {}

  void put(std::span<const Record> records) override { writer_.put(records); }
  std::string finish() override {
    writer_.finish_part();
    return name_;
  }

 private:
  std::string name_;
  TableFileWriter writer_;
};

class FileLoad final : public BulkLoad {
 public:
  FileLoad(fs::path folder, std::shared_ptr<lmdb::Database> database, size_t tables)
      : folder_(std::move(folder)), database_(std::move(database)), tables_(tables), lock_(folder_ / kLockFile) {
    number_ = remove_other_generations(folder_, *database_) + 1;
    database_->read([&](const lmdb::Transaction& transaction) { previous_manifest_ = ledger::manifest(transaction); });
    writer_.emplace(table_path(folder_, number_), tables);
  }

  ~FileLoad() override {
    try {
      remove_other_generations(folder_, *database_);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next load removes them.
    }
  }

  Bytes previous_manifest() const override { return previous_manifest_; }

  void put(std::span<const Record> records) override { writer_->put(records); }

  std::string ticket() const override {
    if (std::error_code error; !fs::create_directory(parts_, folder_, error) && error) {
      throw StoreError("{}: {}", parts_.string(), error.message());
    }
    TileWriter ticket;
    ticket.write_value(parts_.native());
    ticket.write_size(tables_);
    return ticket.finish();
  }

  void adopt(std::span<const std::string> receipts) override {
    for (const std::string& name : receipts) {
      stop_if_cancelled();
      if (!is_numbered(name, "")) throw StoreError("{}: a receipt is not of this load", folder_.string());
      writer_->adopt(parts_ / name);
      fs::remove(parts_ / name);
    }
  }

  void swap_in(Bytes manifest, std::span<const Trim> trims) override {
    writer_->finish();
    stop_if_cancelled();
    database_->write([&](lmdb::Transaction& transaction) {
      ledger::swap_generation(transaction, number_, manifest, trims);
      return true;
    });
  }

 private:
  fs::path folder_;
  std::shared_ptr<lmdb::Database> database_;
  size_t tables_;
  const fs::path parts_ = folder_ / fmt::format("{}{}", kPartsPrefix, random_number());
  FileLock lock_;
  uint64_t number_ = 0;
  std::string previous_manifest_;
  std::optional<TableFileWriter> writer_;
};

class EmbeddedStore final : public ErasableStore {
 public:
  explicit EmbeddedStore(const fs::path& folder) : folder_(fs::absolute(folder)) {
    if (std::error_code error; !fs::create_directories(folder_, error) && error) {
      throw StoreError("{}: {}", folder.string(), error.message());
    }
    database_ = lmdb::Database::open(folder_ / kLogFile);
    uint64_t version = 0;
    database_->read([&](const lmdb::Transaction& transaction) { version = ledger::version(transaction); });
    if (version > ledger::kFormatVersion) {
      throw StoreError("{} has format version {}, and this release reads up to {}", folder.string(), version,
                       ledger::kFormatVersion);
    }
    if (version > 0) return;
    for (const char* holder : {".", ".."}) Descriptor(folder_ / holder, O_RDONLY).sync();
    database_->write([](lmdb::Transaction& transaction) {
      ledger::set_version(transaction);
      return true;
    });
  }

  Status status() const override {
    Status status;
    database_->read([&](const lmdb::Transaction& transaction) {
      status = {.revision = transaction.revision(),
                .foreign_revision = ledger::last_foreign_revision(transaction, signature_),
                .generation = ledger::generation(transaction)};
    });
    return status;
  }

  std::shared_ptr<const Generation> generation() const override {
    for (;;) {
      uint64_t number = 0;
      std::string manifest;
      database_->read([&](const lmdb::Transaction& transaction) {
        number = ledger::generation(transaction);
        manifest = ledger::manifest(transaction);
      });
      try {
        return number ? open_table_file(table_path(folder_, number), number, std::move(manifest)) : nullptr;
      } catch (const StoreError&) {
        if (status().generation == number) throw;  // Otherwise it was replaced just now.
      }
    }
  }

  std::unique_ptr<BulkLoad> begin_load(size_t tables) override {
    return std::make_unique<FileLoad>(folder_, database_, tables);
  }

  std::unique_ptr<LoadShare> join_load(Bytes ticket) override { return join_embedded_load(ticket); }

  Receipt append(const Write& write) override {
    Pending pending{.write = write};
    writers_.join(pending, [this](std::vector<Pending*> group) { commit(std::move(group)); });
    return std::move(pending.receipt);
  }

  LogSlice read_log(std::string_view source, LogPosition from, LogPosition to) const override {
    LogSlice slice;
    database_->read(
        [&](const lmdb::Transaction& transaction) { slice = ledger::read_log(transaction, source, from, to); });
    return slice;
  }

  Notes bookmarks(std::string_view owner) const override {
    Notes notes;
    database_->read([&](const lmdb::Transaction& transaction) { notes = ledger::bookmarks(transaction, owner); });
    return notes;
  }

  void replace_entries(std::string_view source, const Replacements& entries) override {
    database_->write([&](lmdb::Transaction& transaction) {
      ledger::replace_entries(transaction, source, entries);
      return true;
    });
  }

  void purge() override {
    database_->wipe_unused();
    const FileLock no_load(folder_ / kLockFile);
    remove_other_generations(folder_, *database_);
    Descriptor(folder_, O_RDONLY).sync();
  }

 private:
  struct Pending {
    const Write& write;
    Receipt receipt;
  };

  // A conflict undoes the transaction, which then starts again without that write.
  void commit(std::vector<Pending*> group) {
    do {
      database_->write([&](lmdb::Transaction& transaction) {
        ledger::sign(transaction, signature_);
        return std::ranges::none_of(group, [&](Pending* member) {
          member->receipt = ledger::append(transaction, member->write);
          return !member->receipt.conflicts.empty();
        });
      });
    } while (std::erase_if(group, [](const Pending* member) { return !member->receipt.conflicts.empty(); }));
  }

  fs::path folder_;
  std::shared_ptr<lmdb::Database> database_;
  const uint64_t signature_ = random_number();
  Convoy<Pending> writers_;
};

}  // namespace

std::shared_ptr<Store> open_embedded_store(const fs::path& folder) { return std::make_shared<EmbeddedStore>(folder); }

std::unique_ptr<LoadShare> join_embedded_load(Bytes ticket) {
  TileReader in(ticket);
  const fs::path parts = in.read_value<Bytes>();
  if (std::error_code unreadable; !fs::is_directory(parts, unreadable)) {
    throw StoreError("{}: the compaction has ended, or this machine does not share the store's file system",
                     parts.parent_path().string());
  }
  return std::make_unique<FileShare>(parts, in.read_size());
}

bool is_embedded_store(const fs::path& folder) {
  std::error_code unreadable;
  return fs::exists(folder / kLogFile, unreadable);
}

}  // namespace tilesaw
