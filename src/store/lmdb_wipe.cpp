#include "store/lmdb_wipe.h"

#include <charconv>
#include <thread>

#include <lmdb.h>

#include "base/byte_buffer.h"
#include "store/descriptor.h"

namespace tilesaw::lmdb {
namespace {

constexpr auto kLongestRead = std::chrono::seconds(5);

// LMDB has no interface to its pages, but their format is that of all 0.9.
static_assert(MDB_VERSION_MAJOR == 0 && MDB_VERSION_MINOR == 9);
constexpr MDB_dbi kFreeList = 0;
constexpr MDB_dbi kMainTable = 1;
constexpr size_t kMetaPages = 2;

struct PageHeader {
  static constexpr uint16_t kBranch = 1;
  static constexpr uint16_t kLeaf = 2;

  uint64_t number;
  uint16_t padding;
  uint16_t flags;
  // A branch's or a leaf's spare room. For a value with pages of its own, the two halves of their count.
  uint16_t lower;
  uint16_t upper;
};

class Wiper {
 public:
  Wiper(MDB_env* environment, MDB_txn* latest, const std::filesystem::path& path)
      : environment_(environment), latest_(latest), path_(path), file_(path, O_RDWR) {
    MDB_stat statistics{};
    MDB_envinfo info{};
    require(mdb_env_stat(environment, &statistics));
    require(mdb_env_info(environment, &info));
    page_size_ = statistics.ms_psize;
    is_done_.resize(info.me_last_pgno + 1);
  }

  void run() {
    await_older_readers();
    file_.sync();  // So that no crash falls back on a commit that needs the free pages.
    for_each_value(kFreeList, [&](Bytes pages) {
      const auto count = load_unaligned<uint64_t>(pages.data());
      for (size_t i = 1; i <= count; ++i) wipe_pages(load_unaligned<uint64_t>(&pages[i * sizeof count]), 1, 0);
    });
    for_each_value(kMainTable, [](Bytes) {});
    for (size_t page = kMetaPages; page < is_done_.size(); ++page) {
      if (!is_done_[page]) wipe_tree_page(page);
    }
    // A transaction that was undone may have written past the last page.
    wipe(is_done_.size() * page_size_, lseek(file_.number(), 0, SEEK_END));
    file_.sync();
  }

 private:
  void require(int status) const {
    if (status != MDB_SUCCESS) throw StoreError("{}: {}", path_.string(), mdb_strerror(status));
  }

  bool has_older_reader() const {
    struct Search {
      size_t latest;
      bool is_found = false;
    } search{mdb_txn_id(latest_)};
    require(mdb_reader_check(environment_, nullptr));
    const auto take_line = [](const char* line, void* context) {
      Search& own = *static_cast<Search*>(context);
      // A process, a thread, and a transaction or "-".
      const std::string_view text(line);
      size_t transaction = own.latest;
      std::from_chars(line + text.rfind(' ') + 1, line + text.size(), transaction);
      own.is_found |= transaction < own.latest;
      return 0;
    };
    mdb_reader_list(environment_, take_line, &search);
    return search.is_found;
  }

  void await_older_readers() const {
    for (const auto start = std::chrono::steady_clock::now(); has_older_reader();) {
      if (std::chrono::steady_clock::now() - start > kLongestRead) {
        throw StoreError("{}: a process has stopped in the middle of a read; let it go on, and try again",
                         path_.string());
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }

  // Wipes what follows each value that has pages of its own, too.
  void for_each_value(MDB_dbi table, const std::function<void(Bytes)>& visit) {
    std::unique_ptr<MDB_cursor, void (*)(MDB_cursor*)> cursor(nullptr, mdb_cursor_close);
    require(mdb_cursor_open(latest_, table, std::out_ptr(cursor)));
    MDB_val key{};
    MDB_val value{};
    for (int status = 0; (status = mdb_cursor_get(cursor.get(), &key, &value, MDB_NEXT)) != MDB_NOTFOUND;) {
      require(status);
      const Bytes bytes(static_cast<const char*>(value.mv_data), value.mv_size);
      visit(bytes);
      if (bytes.data() == static_cast<const char*>(key.mv_data) + key.mv_size) continue;  // It is in its key's leaf.
      const auto header = load_unaligned<PageHeader>(bytes.data() - sizeof(PageHeader));
      wipe_pages(header.number, header.lower | size_t{header.upper} << 16, sizeof header + bytes.size());
    }
  }

  void wipe_pages(size_t first, size_t count, size_t bytes_in_use) {
    for (size_t page = first; page < first + count; ++page) is_done_.at(page) = true;
    wipe(first * page_size_ + bytes_in_use, (first + count) * page_size_);
  }

  void wipe_tree_page(size_t page) const {
    PageHeader header{};
    file_.require(pread(file_.number(), &header, sizeof header, static_cast<off_t>(page * page_size_)) >= 0);
    if (header.number != page || (header.flags != PageHeader::kBranch && header.flags != PageHeader::kLeaf)) {
      throw StoreError("{}: page {} is neither free nor in use", path_.string(), page);
    }
    wipe(page * page_size_ + header.lower, page * page_size_ + header.upper);
  }

  void wipe(size_t from, size_t to) const {
    for (std::array<char, 1 << 16> bytes; from < to; from += bytes.size()) {
      const auto place = static_cast<off_t>(from);
      const ssize_t size = pread(file_.number(), bytes.data(), std::min(bytes.size(), to - from), place);
      file_.require(size >= 0);
      if (Bytes(bytes.data(), size).find_first_not_of('\0') == Bytes::npos) continue;
      std::fill_n(bytes.data(), size, 0);
      file_.require(pwrite(file_.number(), bytes.data(), size, place) == size);
    }
  }

  MDB_env* environment_;
  MDB_txn* latest_;
  std::filesystem::path path_;
  Descriptor file_;
  size_t page_size_ = 0;
  std::vector<bool> is_done_;  // For each page.
};

}  // namespace

void wipe_unused(MDB_env* environment, MDB_txn* latest, const std::filesystem::path& file) {
  Wiper(environment, latest, file).run();
}

}  // namespace tilesaw::lmdb
