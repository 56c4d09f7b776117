#include "online/engine.h"

#include "base/names.h"
#include "online/log_history.h"
#include "online/remaining_history.h"
#include "store/embedded_store.h"

namespace tilesaw {
namespace {

// About a tenth of a second's work.
constexpr size_t kEventsWorthWaitingFor = 200'000;

}  // namespace

std::string store_address(const Definitions& definitions, const std::string& address) {
  return address.empty() ? (definitions.base / ".tilesaw" / "store").string() : address;
}

Definitions with_logs_as_history(Definitions definitions, const std::string& address) {
  const std::string folder = store_address(definitions, address);
  const bool needs_logs = !std::ranges::all_of(definitions.sources, &SourceDefinition::has_history);
  if (address.empty() && !(needs_logs && is_embedded_store(folder))) return definitions;
  const std::shared_ptr<Store> store = open_existing_store(folder);
  use_logs_as_history(definitions, store);
  if (!address.empty()) leave_out_erased(definitions, *store);  // Whoever names a store wants what it serves.
  return definitions;
}

std::optional<LeadingEdge::Kind> parse_leading_edge(std::string_view text, std::string_view what) {
  if (text.empty()) return std::nullopt;
  const std::vector<std::string> names = {"wall_clock", "latest_event_time"};
  if (const auto found = find_name(names, text)) return static_cast<LeadingEdge::Kind>(*found);
  throw DefinitionError("{}: {}", what, unknown_name("leading edge", text, names));
}

Engine::Engine(Definitions definitions, std::shared_ptr<Store> store, Epoch::Options options, bool keeps_warm)
    : definitions_(std::move(definitions)), store_(std::move(store)), options_(options), keeps_warm_(keeps_warm) {}

Engine::Current Engine::current(const Epoch* stale) {
  const auto is_ready = [](const auto& future) {
    return future.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  };
  for (;;) {
    const uint64_t seen_before = seen_revision_;
    const Store::Status status = store_->status();
    std::unique_lock lock(mutex_);
    const bool has_lost_writes = status.revision < seen_before && seen_before <= seen_revision_;
    if (has_lost_writes) retired_ = std::exchange(epoch_, nullptr);
    seen_revision_ = has_lost_writes ? status.revision : std::max(seen_revision_.load(), status.revision);
    const auto settle = [&] -> Current {
      return {epoch_, status.revision,
              keeps_warm_ ? std::min(status.revision, std::max(status.foreign_revision, refreshed_revision_))
                          : status.revision};
    };
    const bool is_usable = epoch_ && epoch_.get() != stale;
    if (is_usable && !epoch_->is_outdated_by(status)) return settle();
    if (!next_.valid()) {
      next_ = std::async(std::launch::async, [this] {
        auto next = std::make_shared<Epoch>(definitions_, *store_, options_);
        if (keeps_warm_) next->catch_up(store_->status().revision);
        return next;
      });
    }
    if (is_ready(next_)) {
      retired_ = std::exchange(epoch_, std::exchange(next_, {}).get());
      if (!keeps_warm_) retired_.reset();
      continue;
    }
    if (keeps_warm_ && is_usable && epoch_->events_followed() > kEventsWorthWaitingFor) return settle();
    const auto next = next_;
    lock.unlock();
    next.wait();
  }
}

Engine::Reply Engine::read(std::string_view service, const std::function<GivenRows(const ServiceReader&)>& rows,
                           const Epoch::When& when) {
  for (Current now = current(nullptr);; now = current(now.epoch.get())) {
    ServiceReader& reader = now.epoch->service(service);
    try {
      if (auto answer = now.epoch->read(reader, rows(reader), when, now.promised_revision)) {
        Reply reply{now.epoch, &reader, std::move(*answer)};
        if (observer_) observer_(reply, when);
        return reply;
      }
    } catch (const TilesGone&) {
      if (store_->status().generation == now.epoch->generation()) throw;
    }
  }
}

std::shared_ptr<Epoch> Engine::refresh() {
  Current now = current(nullptr);
  while (!now.epoch->catch_up(now.revision)) now = current(now.epoch.get());
  std::shared_ptr<Epoch> retired;
  const std::scoped_lock lock(mutex_);
  refreshed_revision_ = std::max(refreshed_revision_, now.revision);
  if (retired_.use_count() == 1) retired = std::move(retired_);
  return now.epoch;
}

}  // namespace tilesaw
