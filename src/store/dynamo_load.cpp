#include "store/dynamo_load.h"

#include <absl/strings/numbers.h>

#include "base/log.h"
#include "base/parallel.h"
#include "store/dynamo_admin.h"
#include "store/dynamo_claims.h"
#include "store/dynamo_lease.h"
#include "store/dynamo_records.h"
#include "store/dynamo_staging.h"

namespace tilesaw::dynamo {
namespace {

// Servers go on with a replaced generation while they replay the log for the new one.
constexpr Duration kGrace = 5 * kMinute;
// A load that died or stalled may have an import whose table is yet to appear.
constexpr Duration kLongestSuspense = kDay;

// The next compaction tries again, so a failure is only worth a warning.
void tidy(const std::function<void()>& step) try { step(); } catch (const DataError& error) {
  warn(fmt::format("some of what the store no longer needs is still there: {}", error.what()));
}

// Its record stays for as long as a table is there or may yet appear.
Removal remove_generation(const Ledger& ledger, uint64_t number, const std::string& folder, bool may_appear) {
  // The table first, as it costs the most. Files that go during an import make that fail, which is as well.
  const Removal removal = remove_table(ledger.table_of(number));
  ledger.remove_manifest(number);
  StagedFiles(folder).remove();
  if (removal == Removal::kRemoved || (removal == Removal::kAbsent && !may_appear)) {
    ledger.table().write({{{record_of_generation(number)}}});
  }
  return removal;
}

Removal remove_old_generation(const Ledger& ledger, uint64_t number, const std::string& folder) {
  return remove_generation(ledger, number, folder, std::cmp_greater_equal(number, wall_clock() - kLongestSuspense));
}

class Load final : public BulkLoad {
 public:
  explicit Load(std::shared_ptr<Ledger> ledger) : ledger_(std::move(ledger)), lease_(*ledger_) {}

  // Apart from the constructor, so that a failure gives up the lease.
  void start() {
    own_.emplace(folder());
    files_.emplace(folder());
    own_->put_item(seal());
    State state;
    std::tie(state, previous_manifest_) = ledger_->manifest();
    const bool is_in_grace = std::cmp_less(wall_clock(), state.swapped_at + kGrace);
    remove_generations_but(state.generation, is_in_grace ? state.replaced : 0);
  }

  ~Load() override {
    if (is_swapped_) return;
    try {
      own_.reset();
      lease_.end([](State&) {});  // A swap that is still on its way cannot land now.
      const State state = ledger_->state();
      if (state.generation == number() || state.replaced == number()) return;
      remove_generation(*ledger_, number(), folder(), may_be_importing_);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next load removes it.
    }
  }

  Bytes previous_manifest() const override { return previous_manifest_; }
  std::optional<size_t> handy_record_size() const override { return own_->handy_record_size(); }
  void put(std::span<const Record> records) override { own_->put(records); }

  std::string ticket() const override { return std::to_string(number()); }
  void adopt(std::span<const std::string> receipts) override {
    for (const std::string& receipt : receipts) files_->adopt(receipt);
  }

  void swap_in(Bytes manifest, std::span<const Trim> trims) override {
    import();
    tidy([&] { files_->remove(); });
    const size_t manifest_parts = ledger_->put_manifest(number(), manifest);
    std::vector<LogPosition> first_blocks;
    for (const State state = ledger_->state(); const Trim& trim : trims) {
      first_blocks.push_back(
          first_block_from(trim.claims_before, ledger_->table(), state, name_of("claims", trim.source)));
    }
    stop_if_cancelled();
    State swapped;
    is_swapped_ = lease_.end([&](State& state) {
      state.replaced = std::exchange(state.generation, number());
      state.manifest_parts = manifest_parts;
      state.swapped_at = wall_clock();
      for (size_t i = 0; i < trims.size(); ++i) apply(trims[i], first_blocks[i], state);
      swapped = state;
    });
    if (!is_swapped_) report_takeover();
    remove_generations_but(swapped.replaced, 0);
    tidy([&] {
      for (const auto& [name, extent] : swapped.extents) {
        if (extent.first > 0) sweep_pieces(ledger_->table(), name, extent.first);
      }
      sweep_uploads(ledger_->table());
    });
  }

 private:
  uint64_t number() const { return lease_.generation(); }
  std::string folder() const { return ledger_->address().folder_of(number()); }
  [[noreturn]] void report_takeover() const { ledger_->table().fail("this compaction stalled, and another took over"); }

  void import() {
    if (Lease::holder(*ledger_) != number()) report_takeover();
    files_->adopt(own_->finish());
    const std::string prefix = files_->prepare_import();
    may_be_importing_ = true;
    const size_t imported = import_table(ledger_->table_of(number()), prefix);
    may_be_importing_ = false;
    // A task that was given up may have added copies of another's items just now.
    if (imported >= files_->items()) return;
    ledger_->table().fail(fmt::format("the import took {} of {} items; compact again", imported, files_->items()));
  }

  static void apply(const Trim& trim, LogPosition first_block, State& state) {
    if (const auto log = state.extents.find(name_of("log", trim.source)); log != state.extents.end()) {
      log->second.first = std::clamp(trim.entries_before, log->second.first, log->second.end);
    }
    const auto claims = state.extents.find(name_of("claims", trim.source));
    if (claims == state.extents.end() || trim.claims_before < claims->second.lapsed_time) return;
    const LogPosition end = claims->second.end;
    claims->second = {.first = first_block, .end = end, .lapsed_end = end, .lapsed_time = trim.claims_before};
  }

  // Of those before this one. None of them can become the current one again.
  void remove_generations_but(uint64_t one, uint64_t other) const {
    tidy([&] {
      ledger_->table().query(record_of_generation(0), number() - 1, [&](uint64_t old, const std::string& old_folder) {
        if (old != one && old != other) tidy([&] { remove_old_generation(*ledger_, old, old_folder); });
        return true;
      });
    });
  }

  std::shared_ptr<Ledger> ledger_;
  Lease lease_;
  std::optional<StagedShare> own_;
  std::optional<StagedFiles> files_;
  std::string previous_manifest_;
  bool may_be_importing_ = false;
  bool is_swapped_ = false;
};

}  // namespace

std::unique_ptr<BulkLoad> begin_load(std::shared_ptr<Ledger> ledger) {
  ledger->address().folder_of(0);  // Fails before any wait.
  ledger->create();                // A compaction is how a store that has vanished comes back.
  auto load = std::make_unique<Load>(std::move(ledger));
  load->start();
  return load;
}

std::unique_ptr<LoadShare> join_load(const Ledger& ledger, Bytes ticket) {
  uint64_t number = 0;
  if (!absl::SimpleAtoi(ticket, &number) || !number || Lease::holder(ledger) != number) {
    ledger.table().fail("that compaction is no longer under way");
  }
  return std::make_unique<StagedShare>(ledger.table().get(record_of_generation(number)));
}

void purge_generations(Ledger& ledger) {
  const uint64_t current = ledger.state().generation;
  ledger.table().query(record_of_generation(0), kLastSort, [&](uint64_t number, const std::string& folder) {
    if (number < current && remove_old_generation(ledger, number, folder) == Removal::kInUse) {
      ledger.table().fail(fmt::format("table {} is busy; try again", ledger.table_of(number).name()));
    }
    return true;
  });
}

}  // namespace tilesaw::dynamo
