#include "store/lmdb.h"

#include <map>
#include <mutex>
#include <thread>

#include <lmdb.h>
#include <sys/stat.h>

#include "base/byte_buffer.h"
#include "store/lmdb_wipe.h"
#include "store/store.h"

namespace tilesaw::lmdb {
namespace {

constexpr size_t kFirstMapping = size_t{4} << 30;
constexpr unsigned kMostReaders = 4096;
constexpr Bytes kWipes = "p";

struct Failure : std::exception {
  explicit Failure(int status) : code(status) {}
  int code;
};

// True on success, and false for the `expected` status.
bool succeeds(int status, int expected = MDB_SUCCESS) {
  if (status != MDB_SUCCESS && status != expected) throw Failure(status);
  return status == MDB_SUCCESS;
}

MDB_val value_of(Bytes bytes) { return {.mv_size = bytes.size(), .mv_data = const_cast<char*>(bytes.data())}; }
Bytes bytes_of(MDB_val value) { return {static_cast<const char*>(value.mv_data), value.mv_size}; }

MDB_envinfo describe(MDB_env* environment) {
  MDB_envinfo info{};
  succeeds(mdb_env_info(environment, &info));
  return info;
}

[[noreturn]] void report(const std::string& name, int status) {
  // LMDB takes a write that was cut short for an I/O error.
  throw StoreError("{}: {}{}", name, mdb_strerror(status), status == EIO ? "; the disk may be full" : "");
}

using FileIdentity = std::pair<dev_t, ino_t>;

FileIdentity identify(const std::filesystem::path& file) {
  struct stat status{};
  return stat(file.c_str(), &status) == 0 ? FileIdentity(status.st_dev, status.st_ino) : FileIdentity();
}

}  // namespace

Transaction::Transaction(MDB_env* environment, bool writes) : handle_(nullptr, mdb_txn_abort) {
  succeeds(mdb_txn_begin(environment, nullptr, writes ? 0 : MDB_RDONLY, std::out_ptr(handle_)));
  succeeds(mdb_dbi_open(handle_.get(), nullptr, 0, &table_));
  if (writes) succeeds(mdb_cursor_open(handle_.get(), table_, &cursor_));
}

void Transaction::commit() { succeeds(mdb_txn_commit(handle_.release())); }

uint64_t Transaction::revision() const { return mdb_txn_id(handle_.get()); }

uint64_t Transaction::wipes() const {
  const auto count = get(kWipes);
  return count ? load_unaligned<uint64_t>(count->data()) : 0;
}

std::optional<Bytes> Transaction::get(Bytes key) const {
  MDB_val wanted = value_of(key);
  MDB_val value{};
  if (!succeeds(mdb_get(handle_.get(), table_, &wanted, &value), MDB_NOTFOUND)) return std::nullopt;
  return bytes_of(value);
}

char* Transaction::put(Bytes key, size_t size) {
  MDB_val place = value_of(key);
  MDB_val value{.mv_size = size};
  succeeds(mdb_cursor_put(cursor_, &place, &value, MDB_RESERVE));
  return static_cast<char*>(value.mv_data);
}

void Transaction::put(Bytes key, Bytes value) { std::ranges::copy(value, put(key, value.size())); }

std::optional<Bytes> Transaction::put_if_absent(Bytes key, Bytes value) {
  MDB_val place = value_of(key);
  MDB_val held = value_of(value);
  if (succeeds(mdb_cursor_put(cursor_, &place, &held, MDB_NOOVERWRITE), MDB_KEYEXIST)) return std::nullopt;
  return bytes_of(held);
}

void Transaction::erase(Bytes key) {
  MDB_val place = value_of(key);
  succeeds(mdb_del(handle_.get(), table_, &place, nullptr), MDB_NOTFOUND);
}

std::optional<Bytes> Transaction::seek(Bytes key) const {
  MDB_val found = value_of(key);
  if (!succeeds(mdb_cursor_get(cursor_, &found, nullptr, MDB_SET_RANGE), MDB_NOTFOUND)) return std::nullopt;
  return bytes_of(found);
}

void Transaction::erase_range(Bytes from, Bytes to) {
  for (auto key = seek(from); key && *key < to; key = seek(from)) succeeds(mdb_cursor_del(cursor_, 0));
}

Database::Database(const std::filesystem::path& file) : name_(file), environment_(nullptr, mdb_env_close) { connect(); }

void Database::connect() {
  environment_.reset();
  wipes_seen_.reset();
  try {
    succeeds(mdb_env_create(std::out_ptr(environment_)));
    succeeds(mdb_env_set_mapsize(environment_.get(), kFirstMapping));
    succeeds(mdb_env_set_maxreaders(environment_.get(), kMostReaders));
    succeeds(mdb_env_open(environment_.get(), name_.c_str(), MDB_NOSUBDIR | MDB_NOTLS, 0666));
    succeeds(mdb_reader_check(environment_.get(), nullptr));  // A killed reader would keep pages from being reused.
  } catch (const Failure& failure) {
    environment_.reset();
    report(name_, failure.code);
  }
}

std::shared_ptr<Database> Database::open(const std::filesystem::path& file) {
  struct Registry {
    std::mutex mutex;
    std::map<FileIdentity, std::weak_ptr<Database>> open;
  };
  static auto* const registry = new Registry;  // Never destroyed: a database may be closed later.
  std::unique_lock lock(registry->mutex);
  while (registry->open.contains(identify(file))) {
    if (auto database = registry->open[identify(file)].lock()) return database;
    lock.unlock();  // Another thread is about to close it.
    std::this_thread::yield();
    lock.lock();
  }
  auto* const opened = new Database(file);
  const FileIdentity identity = identify(file);
  std::shared_ptr<Database> database(opened, [identity](const Database* closing) {
    const std::scoped_lock closing_lock(registry->mutex);
    delete closing;
    registry->open.erase(identity);
  });
  registry->open[identity] = database;
  return database;
}

void Database::with_room(const std::function<void()>& attempt) const {
  for (;;) {
    size_t mapped = 0;
    try {
      const std::shared_lock lock(mapping_);
      mapped = describe(environment_.get()).me_mapsize;
      return attempt();
    } catch (const Failure& failure) {
      if (failure.code != MDB_MAP_FULL && failure.code != MDB_MAP_RESIZED) report(name_, failure.code);
    }
    const std::scoped_lock lock(mapping_);
    if (describe(environment_.get()).me_mapsize > mapped) continue;
    if (const int status = mdb_env_set_mapsize(environment_.get(), 2 * mapped)) report(name_, status);
  }
}

void Database::read(const std::function<void(const Transaction&)>& body) const {
  with_room([&] { body(Transaction(environment_.get(), false)); });
}

// An environment reuses the pages in its memory without clearing them, so after a wipe it would put old bytes back.
void Database::write(const std::function<bool(Transaction&)>& body) {
  bool has_old_bytes = false;
  with_room([&] {
    int file = 0;
    struct stat status{};
    succeeds(mdb_env_get_fd(environment_.get(), &file));
    if (fstat(file, &status) == 0 && status.st_nlink == 0) throw StoreError("{} was deleted while it was open", name_);
    Transaction transaction(environment_.get(), true);
    if (!wipes_seen_) wipes_seen_ = transaction.wipes();
    has_old_bytes = wipes_seen_ != transaction.wipes();
    if (!has_old_bytes && body(transaction)) transaction.commit();
  });
  if (!has_old_bytes) return;
  std::unique_lock lock(mapping_);
  connect();
  lock.unlock();
  write(body);
}

void Database::wipe_unused() {
  write([](Transaction& transaction) {
    const uint64_t count = transaction.wipes() + 1;
    store_unaligned(transaction.put(kWipes, sizeof count), count);
    return true;
  });
  with_room([&] {
    const Transaction writers_lock(environment_.get(), true);
    const Transaction latest(environment_.get(), false);
    lmdb::wipe_unused(environment_.get(), latest.handle_.get(), name_);
  });
}

}  // namespace tilesaw::lmdb
