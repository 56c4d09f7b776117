// A store on DynamoDB: a ledger table for all that changes, and a table for each generation.

#include "store/dynamo_store.h"

#include "store/dynamo_append.h"
#include "store/dynamo_load.h"
#include "store/dynamo_pieces.h"
#include "store/dynamo_records.h"
#include "store/erasable_store.h"
#include "store/log_entry.h"
#include "store/record_cache.h"

namespace tilesaw {
namespace {

using dynamo::Ledger;

class DynamoGeneration final : public Generation {
 public:
  DynamoGeneration(std::shared_ptr<Ledger> ledger, uint64_t number, std::string manifest)
      : ledger_(std::move(ledger)),
        number_(number),
        manifest_(std::move(manifest)),
        items_(ledger_->table_of(number)),
        cache_(ledger_->address().cache_bytes) {}

  uint64_t number() const override { return number_; }
  Bytes manifest() const override { return manifest_; }

  std::shared_ptr<const void> read(size_t table, std::span<const Key> keys, std::span<Bytes> records) const override {
    return cache_.read(table, keys, records,
                       [&](auto missed, auto found) { return dynamo::read_records(items_, table, missed, found); });
  }

  void for_each_key(size_t table, const std::function<void(Bytes)>& visit) const override {
    dynamo::for_each_record_key(items_, table, visit);
  }

 private:
  std::shared_ptr<Ledger> ledger_;
  uint64_t number_;
  std::string manifest_;
  dynamo::Table items_;
  mutable RecordCache cache_;
};

class DynamoStore final : public ErasableStore {
 public:
  explicit DynamoStore(std::shared_ptr<Ledger> ledger) : ledger_(std::move(ledger)), appender_(*ledger_) {}

  Status status() const override {
    const dynamo::State state = ledger_->state();
    return {.revision = state.revision,
            .foreign_revision = state.appender == appender_.signature() ? state.since : state.revision,
            .generation = state.generation};
  }

  std::shared_ptr<const Generation> generation() const override {
    auto [state, manifest] = ledger_->manifest();
    if (!state.generation) return nullptr;
    return std::make_shared<DynamoGeneration>(ledger_, state.generation, std::move(manifest));
  }

  std::unique_ptr<BulkLoad> begin_load(size_t /*tables*/) override { return dynamo::begin_load(ledger_); }
  std::unique_ptr<LoadShare> join_load(Bytes ticket) override { return dynamo::join_load(*ledger_, ticket); }

  Receipt append(const Write& write) override { return appender_.append(write); }
  LogSlice read_log(std::string_view source, LogPosition from, LogPosition to) const override {
    return ledger_->read_log(source, from, to);
  }
  Notes bookmarks(std::string_view owner) const override {
    return ledger_->notes(ledger_->state(), dynamo::name_of("bookmarks", owner));
  }

  void replace_entries(std::string_view source, const Replacements& entries) override {
    for (const auto& [position, bytes] : entries) {
      dynamo::replace_piece(ledger_->table(), dynamo::name_of("log", source), position,
                            stored_without_duplicates(bytes));
    }
  }

  void purge() override {
    ledger_->purge_logs();
    dynamo::purge_generations(*ledger_);
  }

 private:
  std::shared_ptr<Ledger> ledger_;
  dynamo::Appender appender_;
};

}  // namespace

std::shared_ptr<Store> open_dynamo_store(const dynamo::Address& address, bool may_create) {
  return std::make_shared<DynamoStore>(std::make_shared<Ledger>(address, may_create));
}

}  // namespace tilesaw
