// The contract of a store: the embedded one, or that at the URL in TILESAW_TEST_STORE, where each test puts
// its own store's NAME.

#include <filesystem>
#include <random>
#include <ranges>
#include <set>
#include <thread>

#include <absl/strings/str_replace.h>
#include <gtest/gtest.h>

#include "files/location.h"
#include "store/erasable_store.h"
#include "store/open.h"

namespace tilesaw {
namespace {

std::string fresh_address() {
  const char* const url = std::getenv("TILESAW_TEST_STORE");
  const std::string name = fmt::format("tilesaw-store-{}", std::random_device()());
  return url ? absl::StrReplaceAll(url, {{"NAME", name}}) : testing::TempDir() + name;
}

class StoreContract : public testing::Test {
 protected:
  static void TearDownTestSuite() { finish_with_s3(); }
  ~StoreContract() override { std::filesystem::remove_all(address); }

  void reopen() {
    store.reset();
    store = open_store(address);
  }

  // A table in which each of `count` keys has `prefix` and then itself.
  std::unique_ptr<BulkLoad> load(const std::string& prefix, size_t count = 1) const {
    auto loading = store->begin_load(2);
    for (size_t number = 0; number < count; ++number) {
      const std::string key = std::to_string(number);
      loading->put(std::array{BulkLoad::Record{1, Key::of(key), prefix + key}});
    }
    return loading;
  }

  static std::string find(const Generation& generation, size_t table, const std::string& key) {
    Bytes record;
    const auto owner = generation.read(table, std::array{Key::of(key)}, {&record, 1});
    return std::string(record);
  }

  // The receipt's summary is the number of duplicates.
  Receipt append(const std::string& bytes, Vector<Write::Claim> claims = {}, std::string key = "",
                 std::vector<Write::Bookmark> bookmarks = {}) const {
    Write write{.bookmarks = std::move(bookmarks),
                .notices = {{"last", bytes}},
                .owner = "events",
                .idempotency_key = std::move(key),
                .summarize = [](auto duplicates) { return std::to_string(duplicates[0].size()); }};
    write.entries.emplace_back(entry_of(bytes)).claims = std::move(claims);
    return store->append(write);
  }

  std::vector<std::string> log(LogPosition from = 0, const std::string& source = "events") const {
    std::vector<std::string> entries;
    for (;;) {
      const LogSlice slice = store->read_log(source, from + entries.size(), ~LogPosition{0});
      if (slice.entries.empty()) return entries;
      for (const auto& entry : slice.entries) entries.emplace_back(entry.bytes.begin(), entry.bytes.end());
    }
  }

  static Write::Entry entry_of(const std::string& bytes, size_t rows = 2, std::string source = "events") {
    return {.source = std::move(source),
            .bytes = Shelf().put({bytes.begin(), bytes.end()}),
            .size = bytes.size(),
            .rows = rows};
  }

  static std::string noise(size_t size) {
    std::string bytes(size, 0);
    std::ranges::generate(bytes, [random = std::minstd_rand(size)] mutable { return static_cast<char>(random()); });
    return bytes;
  }

  std::string address = fresh_address();
  std::shared_ptr<Store> store = open_store(address);
};

using Entries = std::vector<std::string>;

TEST_F(StoreContract, ReplacesEntriesInPlaceAndTellsReadersAtAPurge) {
  const Entries before = {"trimmed", "small", noise(600'000), "kept", noise(300'000)};
  Write write;
  for (const std::string& entry : before) {
    write.entries.emplace_back(entry_of(entry)).claims = {{.time = 1, .identity = 2, .contents = 3, .row = 0}};
  }
  store->append(write);
  load("a")->swap_in("manifest", std::array{BulkLoad::Trim{.source = "events", .entries_before = 1}});
  const LogSlice old = store->read_log("events", 1, 4);
  const Store::Status status = store->status();

  ErasableStore& erasable = ErasableStore::of(*store);
  erasable.replace_entries("events", {{0, "gone"}, {1, noise(20'000)}, {2, "less"}, {4, noise(280'000)}, {5, "none"}});
  erasable.purge();

  reopen();
  EXPECT_EQ(log(1), (Entries{noise(20'000), "less", "kept", noise(280'000)}));
  EXPECT_EQ(log(0), Entries());
  const LogSlice slice = store->read_log("events", 1, 4);
  EXPECT_EQ(slice.entries[1].duplicates, std::vector<Row>());
  EXPECT_EQ(slice.entries[2].duplicates, std::vector<Row>{0});
  EXPECT_NE(slice.stamp, old.stamp);
  EXPECT_GT(store->status().foreign_revision, status.revision);
  EXPECT_EQ(find(*store->generation(), 1, "0"), "a0");
}

TEST_F(StoreContract, FindsEveryKeyThatWasLoadedAndNoOther) {
  EXPECT_EQ(store->generation(), nullptr);
  load("a", 3000)->swap_in("manifest", {});
  reopen();
  const auto generation = store->generation();
  EXPECT_EQ(generation->manifest(), "manifest");
  std::vector<std::string> names;
  for (int number = 0; number < 6000; ++number) names.push_back(std::to_string(number));
  names.insert(names.begin() + 1, "0");
  const auto asked = names | std::views::transform(Key::of) | std::ranges::to<std::vector>();
  std::vector<Bytes> records(asked.size());
  const auto owner = generation->read(1, asked, records);
  for (size_t i = 0; i < names.size(); ++i) ASSERT_EQ(records[i], i <= 3000 ? "a" + names[i] : "");
  EXPECT_EQ(find(*generation, 0, "1"), "");
  std::set<std::string> keys;
  generation->for_each_key(0, [&](Bytes key) { ADD_FAILURE() << key; });
  generation->for_each_key(1, [&](Bytes key) { keys.emplace(key); });
  EXPECT_EQ(keys.size(), 3000);
  EXPECT_TRUE(keys.contains("2999"));
}

TEST_F(StoreContract, KeysAndRecordsHaveAnyLength) {
  std::map<std::string, std::string> records = {{"", "no key"}};
  for (const size_t size : {1024, 1025, 2049, 500'000}) records[noise(size)] = std::to_string(size);
  for (size_t size = (256 << 10) - 6; size <= 256 << 10; ++size) records[std::to_string(size)] = noise(size);
  records["large"] = noise(1'500'000);
  auto loading = store->begin_load(1);
  for (const auto& [key, record] : records) loading->put(std::array{BulkLoad::Record{0, Key::of(key), record}});
  std::exchange(loading, nullptr)->swap_in(noise(600'000), {});

  const auto generation = store->generation();
  EXPECT_TRUE(generation->manifest() == noise(600'000));
  std::map<std::string, std::string> found;
  generation->for_each_key(0, [&](Bytes key) { found[std::string(key)] = find(*generation, 0, std::string(key)); });
  EXPECT_TRUE(found == records);
  EXPECT_EQ(find(*generation, 0, noise(2049) + "?"), "");
}

TEST_F(StoreContract, ALargeWriteIsAllOrNothingAndIsTrimmedEntryByEntry) {
  Entries entries = {noise(7'000'000)};
  for (size_t size = 0; size < 700; ++size) entries.push_back(noise(size % 20));
  Write write{.bookmarks = {{"one", "never", "1"}}, .owner = "events"};
  for (const std::string& bytes : entries) write.entries.push_back(entry_of(bytes));
  write.entries.push_back(entry_of("other", 2, "others"));

  EXPECT_TRUE(store->append(write).is_stale);
  EXPECT_EQ(log().size() + log(0, "others").size(), 0);
  write.bookmarks[0].expected = "";
  EXPECT_FALSE(store->append(write).is_stale);
  EXPECT_TRUE(log() == entries);
  EXPECT_EQ(log(0, "others"), Entries{"other"});

  load("")->swap_in("", {{{.source = "events", .entries_before = 690}}});
  EXPECT_EQ(log(689), Entries{});
  EXPECT_EQ(log(690), Entries(entries.begin() + 690, entries.end()));
  EXPECT_EQ(store->read_log("events", 692, 695).entries.size(), 3);
}

TEST_F(StoreContract, FindsRepeatsAmongManyClaimsOfOtherWriters) {
  constexpr Row kRows = 20'000;
  const auto append_rows = [&](Row step, uint64_t contents) {
    Write write{.summarize = [](auto duplicates) { return std::to_string(duplicates[0].size()); }};
    Write::Entry& entry = write.entries.emplace_back(entry_of("", kRows / step));
    for (Row row = 0; row < entry.rows; ++row) {
      const uint64_t event = uint64_t{row} * step;
      entry.claims.push_back({static_cast<Instant>(event / 3), event, contents, row});
    }
    return open_store(address)->append(write);
  };
  EXPECT_EQ(append_rows(2, 1).summary, "0");
  EXPECT_EQ(append_rows(1, 1).summary, "10000");
  EXPECT_EQ(append_rows(5, 2).conflicts.size(), kRows / 5);
  EXPECT_EQ(append_rows(5, 1).summary, "4000");
  EXPECT_EQ(log().size(), 2);
  EXPECT_EQ(store->read_log("events", 1, 2).entries.at(0).duplicates.size(), kRows / 2);
}

TEST_F(StoreContract, WritersThatShareNothingButTheStoreTakeEachStepOnce) {
  constexpr int kSteps = 12;
  std::vector<std::jthread> writers;
  std::atomic<int> stored = 0;
  for (int writer = 0; writer < 3; ++writer) {
    writers.emplace_back([&, own = open_store(address)] {
      for (int step = 0; step < kSteps; ++step) {
        Write write{.bookmarks = {{"at", step ? std::to_string(step - 1) : "", std::to_string(step)}},
                    .owner = "events"};
        write.entries.push_back(entry_of(noise(1 + 2000 * step)));
        stored += !own->append(write).is_stale;
      }
    });
  }
  writers.clear();
  EXPECT_EQ(stored, kSteps);
  Entries expected;
  for (int step = 0; step < kSteps; ++step) expected.push_back(noise(1 + 2000 * step));
  EXPECT_TRUE(log() == expected);
}

TEST_F(StoreContract, ALoadTakesInSharesWhichMayBeMadeTwice) {
  auto loading = load("own");
  const auto other = open_store(address);
  const auto share = [&](const std::string& key) {
    auto made = other->join_load(loading->ticket());
    made->put(std::array{BulkLoad::Record{0, Key::of(key), "shared " + key}});
    return made;
  };
  share("a");
  share("a")->finish();
  loading->adopt(std::array{share("a")->finish(), other->join_load(loading->ticket())->finish()});
  loading->adopt(std::array{share("b")->finish()});
  std::exchange(loading, nullptr)->swap_in("", {});

  const auto generation = store->generation();
  EXPECT_EQ(find(*generation, 0, "a"), "shared a");
  EXPECT_EQ(find(*generation, 0, "b"), "shared b");
  EXPECT_EQ(find(*generation, 1, "0"), "own0");
}

TEST_F(StoreContract, ALoadIsUnseenUntilItsSwapAndReadersKeepWhatTheyHave) {
  load("a")->swap_in("", {});
  const auto old = store->generation();
  load("abandoned");
  auto loading = load("b");
  append("meanwhile");
  EXPECT_EQ(find(*store->generation(), 1, "0"), "a0");

  const uint64_t revision = store->status().revision;
  std::exchange(loading, nullptr)->swap_in("", {});
  EXPECT_NE(store->status().revision, revision);
  EXPECT_EQ(find(*store->generation(), 1, "0"), "b0");
  EXPECT_EQ(find(*old, 1, "0"), "a0");
  EXPECT_EQ(log(), Entries{"meanwhile"});
}

TEST_F(StoreContract, ASwapTrimsEntriesAndClaims) {
  append("a", {{.time = 1, .identity = 7, .contents = 1, .row = 0},
               {.time = kHour, .identity = 7, .contents = 1, .row = 1}});
  append("b");
  load("")->swap_in("", {{{.source = "events", .entries_before = 1, .claims_before = kHour}}});
  EXPECT_EQ(log(0), Entries{});
  EXPECT_EQ(log(1), Entries{"b"});
  append("c", {{.time = 1, .identity = 7, .contents = 1, .row = 0},
               {.time = kHour, .identity = 7, .contents = 1, .row = 1}});
  EXPECT_EQ(store->read_log("events", 2, 3).entries.at(0).duplicates, std::vector<Row>{1});
}

TEST_F(StoreContract, AReplayStoresNothingAndGetsTheFirstReceipt) {
  const Vector<Write::Claim> claim = {{.time = 1, .identity = 7, .contents = 1, .row = 0}};
  EXPECT_FALSE(append("a", claim, "key").is_replay);
  reopen();
  const Receipt again = append("a", claim, "key");
  EXPECT_TRUE(again.is_replay);
  EXPECT_EQ(again.summary, "0");
  EXPECT_EQ(log(), Entries{"a"});
}

TEST_F(StoreContract, AWriteIsStaleUnlessAllItsBookmarksAreAsItExpects) {
  EXPECT_FALSE(append("a", {}, "", {{"one", "", "1"}, {"two", "", "2"}}).is_stale);
  reopen();
  EXPECT_TRUE(append("again", {}, "", {{"one", "", "1"}}).is_stale);
  EXPECT_TRUE(append("half", {}, "", {{"one", "1", "3"}, {"two", "0", "4"}}).is_stale);
  EXPECT_EQ(store->read_log("events", 0, 0).notices, (Notes{{"last", "a"}}));
  EXPECT_FALSE(append("b", {}, "", {{"two", "2", "5"}}).is_stale);
  EXPECT_EQ(store->bookmarks("Events"), (Notes{{"one", "1"}, {"two", "5"}}));
  EXPECT_EQ(store->bookmarks("other"), Notes{});
  EXPECT_EQ(log(), (Entries{"a", "b"}));
  append("");
  EXPECT_EQ(store->read_log("events", 0, 0).notices, Notes{});
}

TEST_F(StoreContract, AllConflictsAreNamedAndMoveNoBookmark) {
  const auto claims = [](uint64_t contents) -> Vector<Write::Claim> {
    return {{.time = 1, .identity = 7, .contents = contents, .row = 0},
            {.time = 1, .identity = 8, .contents = contents, .row = 1}};
  };
  append("a", claims(1));
  EXPECT_EQ(append("b", claims(2), "", {{"one", "", "1"}}).conflicts.size(), 2);
  EXPECT_EQ(store->bookmarks("events"), Notes{});
  EXPECT_EQ(store->read_log("events", 0, 0).notices, (Notes{{"last", "a"}}));
}

TEST_F(StoreContract, TellsItsOwnAppendsFromAllOtherChanges) {
  const auto expect_own_since = [&](uint64_t revision) {
    append("a");
    append("b");
    EXPECT_GT(store->status().revision, revision);
    EXPECT_EQ(store->status().foreign_revision, revision);
  };
  expect_own_since(store->status().revision);
  load("")->swap_in("", {});
  EXPECT_EQ(store->status().foreign_revision, store->status().revision);
  expect_own_since(store->status().revision);

  const auto first = std::exchange(store, open_store(address));
  expect_own_since(store->status().revision);
  EXPECT_EQ(first->status().foreign_revision, store->status().revision);
}

TEST_F(StoreContract, AConflictStoresNothingAndSpoilsNoConcurrentWrite) {
  constexpr size_t kWriters = 8;
  constexpr size_t kRounds = 20;
  std::atomic<size_t> stored = 0;
  std::vector<std::jthread> writers;
  for (uint64_t writer = 0; writer < kWriters; ++writer) {
    writers.emplace_back([&, writer] {
      for (Instant round = 0; std::cmp_less(round, kRounds); ++round) {
        const Write::Claim own{.time = round, .identity = 1 + writer, .contents = writer, .row = 0};
        const Write::Claim contested{.time = round, .identity = 0, .contents = writer, .row = 1};
        const Receipt first = append("", {own, contested});
        stored += first.conflicts.empty();
        // A refused write has left no claim behind.
        EXPECT_EQ(append("", {own}).summary, first.conflicts.empty() ? "1" : "0");
      }
    });
  }
  writers.clear();
  EXPECT_EQ(stored, kRounds);
  EXPECT_EQ(log().size(), kRounds + kWriters * kRounds);
}

}  // namespace
}  // namespace tilesaw
