// A store on Redis or Valkey: a ledger for all that changes, and tables for each generation.

#include "store/redis_store.h"

#include <absl/strings/ascii.h>

#include "aggregate/tile_bytes.h"
#include "base/parallel.h"
#include "base/ticker.h"
#include "store/record_cache.h"
#include "store/redis_ledger.h"
#include "store/redis_tables.h"

namespace tilesaw {
namespace {

using redis::Reply;
using redis::Request;

constexpr Duration kLease = 5 * kSecond;
// Servers go on with a replaced generation while they replay the log for the new one.
constexpr Duration kGrace = 5 * kMinute;
constexpr size_t kHandyRecordSize = 4096;

void remove_generation(RedisLedger& ledger, const std::string& number, const std::string& shards) {
  RedisTables(ledger.client(), std::stoull(number), std::stoull(shards)).remove_after(0);
  ledger.client().run(Request::on("HDEL", ledger.key("generations"), number));
}

class RedisGeneration final : public Generation {
 public:
  RedisGeneration(std::shared_ptr<RedisLedger> ledger, uint64_t number, size_t shards, Bytes manifest)
      : ledger_(std::move(ledger)),
        number_(number),
        manifest_(manifest),
        tables_(ledger_->client(), number, shards),
        cache_(ledger_->client().address().cache_bytes) {}

  uint64_t number() const override { return number_; }
  Bytes manifest() const override { return manifest_; }

  std::shared_ptr<const void> read(size_t table, std::span<const Key> keys, std::span<Bytes> records) const override {
    return cache_.read(table, keys, records,
                       [&](auto missed, auto found) { return tables_.read(table, missed, found); });
  }

  void for_each_key(size_t table, const std::function<void(Bytes)>& visit) const override {
    tables_.for_each_key(table, visit);
  }

 private:
  std::shared_ptr<RedisLedger> ledger_;
  uint64_t number_;
  std::string manifest_;
  RedisTables tables_;
  mutable RecordCache cache_;
};

// Writes straight into the load's hashes. A second attempt replaces the first's fields, and only one is counted.
class RedisShare final : public LoadShare {
 public:
  RedisShare(std::shared_ptr<RedisLedger> ledger, uint64_t number, size_t shards)
      : ledger_(std::move(ledger)), number_(number), tables_(ledger_->client(), number, shards) {
    require_load();
  }

  std::optional<size_t> handy_record_size() const override { return kHandyRecordSize; }

  void put(std::span<const Record> records) override {
    require_load();
    tables_.put(records);
  }

  std::string finish() override { return tables_.tally(); }

 private:
  // A share that outlived its load would make hashes that nobody removes.
  void require_load() const {
    const Reply state = ledger_->get("loading");
    if (state[0].is_nil() || state[0].number() != number_) ledger_->fail("the compaction has ended");
  }

  std::shared_ptr<RedisLedger> ledger_;
  uint64_t number_;
  RedisTables tables_;
};

class RedisLoad final : public BulkLoad {
 public:
  explicit RedisLoad(std::shared_ptr<RedisLedger> ledger)
      : ledger_(std::move(ledger)),
        client_(ledger_->client()),
        shards_(RedisTables::kShardsForEachPrimary * client_.key_for_each_primary().size()),
        server_run_(ledger_->info()["run_id"]),
        begun_(await_lease()),
        number_(begun_[0].number()),
        tables_(client_, number_, shards_),
        heartbeat_(kLease / 5, [this] { hold_lease(kLease); }, Ticker::ignore) {
    for (const auto& [number, shards] : begun_[2].pairs()) {
      if (number == begun_[0].text()) continue;
      if (number == begun_[1][0].text()) {
        replaced_ = std::make_unique<RedisTables>(client_, std::stoull(number), std::stoull(shards));
      } else {
        remove_generation(*ledger_, number, shards);
      }
    }
  }

  ~RedisLoad() override {
    heartbeat_.stop();
    try {
      hold_lease(0);
      if (!is_swapped_ && ledger_->status().generation != number_) tables_.remove_after(0);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next load removes them.
    }
  }

  Bytes previous_manifest() const override { return begun_[1][1].text(); }
  std::optional<size_t> handy_record_size() const override { return kHandyRecordSize; }

  void put(std::span<const Record> records) override { tables_.put(records); }

  std::string ticket() const override {
    TileWriter ticket;
    ticket.write<uint64_t>(number_);
    ticket.write_size(shards_);
    return ticket.finish();
  }

  void adopt(std::span<const std::string> receipts) override {
    for (const std::string& receipt : receipts) tables_.add_tally(receipt);
  }

  void swap_in(Bytes manifest, std::span<const Trim> trims) override {
    tables_.seal();
    stop_if_cancelled();
    // The log may have lost entries that the manifest counts on.
    if (ledger_->info()["run_id"] != server_run_) ledger_->fail("the server changed during the compaction; try again");
    Request swap = ledger_->step("swap", {});
    swap.add(number_, shards_, manifest, trims.size());
    for (const Trim& trim : trims) swap.add(absl::AsciiStrToLower(trim.source), trim.entries_before);
    is_swapped_ = client_.run(swap).number();
    if (!is_swapped_) ledger_->fail("this compaction stalled, and another took over");
    if (replaced_) replaced_->remove_after(kGrace);
    for (const Trim& trim : trims) ledger_->sweep(trim);
  }

 private:
  Reply await_lease() {
    Request begin = ledger_->step("begin_load", std::array{ledger_->key("lease"), ledger_->key("generations")});
    begin.add(shards_, kLease / kMillisecond);
    for (;; std::this_thread::sleep_for(std::chrono::milliseconds(50))) {
      if (Reply begun = client_.run(begin); !begun.is_nil()) return begun;
      stop_if_cancelled();
    }
  }

  void hold_lease(Duration time) {
    client_.run(ledger_->step("hold_lease", std::array{ledger_->key("lease")}).add(number_, time / kMillisecond));
  }

  std::shared_ptr<RedisLedger> ledger_;
  redis::Client& client_;
  size_t shards_;
  std::string server_run_;
  Reply begun_;
  uint64_t number_;
  RedisTables tables_;
  std::unique_ptr<RedisTables> replaced_;
  bool is_swapped_ = false;
  Ticker heartbeat_;
};

class RedisStore final : public ErasableStore {
 public:
  explicit RedisStore(std::shared_ptr<RedisLedger> ledger) : ledger_(std::move(ledger)) {}

  std::string warning() const override { return ledger_->warning(); }
  Status status() const override { return ledger_->status(); }

  std::shared_ptr<const Generation> generation() const override {
    const Reply state = ledger_->get("generation", "shards", "manifest");
    if (state[0].is_nil()) return nullptr;
    return std::make_shared<RedisGeneration>(ledger_, state[0].number(), state[1].number(), state[2].text());
  }

  std::unique_ptr<BulkLoad> begin_load(size_t /*tables*/) override {
    ledger_->create();  // A compaction is how a store that has vanished comes back.
    return std::make_unique<RedisLoad>(ledger_);
  }

  std::unique_ptr<LoadShare> join_load(Bytes ticket) override {
    TileReader in(ticket);
    const auto number = in.read<uint64_t>();
    return std::make_unique<RedisShare>(ledger_, number, in.read_size());
  }

  Receipt append(const Write& write) override { return ledger_->append(write); }
  LogSlice read_log(std::string_view source, LogPosition from, LogPosition to) const override {
    return ledger_->read_log(source, from, to);
  }
  Notes bookmarks(std::string_view owner) const override { return ledger_->bookmarks(owner); }

  void replace_entries(std::string_view source, const Replacements& entries) override {
    ledger_->replace_entries(source, entries);
  }

  void purge() override {
    const uint64_t current = status().generation;
    const Reply generations = ledger_->client().run(Request::on("HGETALL", ledger_->key("generations")));
    for (const auto& [number, shards] : generations.pairs()) {
      if (std::stoull(number) < current) remove_generation(*ledger_, number, shards);
    }
    ledger_->purge();
  }

 private:
  std::shared_ptr<RedisLedger> ledger_;
};

}  // namespace

std::shared_ptr<Store> open_redis_store(const redis::Address& address, bool may_create) {
  return std::make_shared<RedisStore>(std::make_shared<RedisLedger>(address, may_create));
}

}  // namespace tilesaw
