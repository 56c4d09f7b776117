#include "online/engine.h"

#include "base/names.h"
#include "online/log_history.h"

namespace tilesaw {
namespace {

// About a tenth of a second's work.
constexpr size_t kEventsWorthWaitingFor = 200'000;

}  // namespace

std::string store_address(const Definitions& definitions, const std::string& address) {
  return address.empty() ? (definitions.base / ".tilesaw" / "store").string() : address;
}

Definitions with_logs_as_history(Definitions definitions, const std::string& address) {
  if (std::ranges::all_of(definitions.sources, &SourceDefinition::has_history)) return definitions;
  const std::string folder = store_address(definitions, address);
  if (!address.empty() || store_exists(folder)) use_logs_as_history(definitions, open_existing_store(folder));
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

std::shared_ptr<Epoch> Engine::epoch(const Epoch* stale) {
  const auto is_ready = [](const auto& future) {
    return future.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  };
  std::unique_lock lock(mutex_);
  if (store_->revision() != seen_.revision) seen_ = store_->status();
  const uint64_t generation = seen_.generation;
  while (!epoch_ || epoch_->generation() < generation || epoch_.get() == stale) {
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
    if (keeps_warm_ && epoch_ && epoch_.get() != stale && epoch_->events_followed() > kEventsWorthWaitingFor) break;
    const auto next = next_;
    lock.unlock();
    next.wait();
    lock.lock();
  }
  return epoch_;
}

uint64_t Engine::promised_revision() {
  const std::scoped_lock lock(mutex_);
  return keeps_warm_ ? std::max(seen_.foreign_revision, refreshed_revision_) : seen_.revision;
}

Engine::Reply Engine::read(std::string_view service, const std::function<GivenRows(const ServiceReader&)>& rows,
                           const Epoch::When& when) {
  for (std::shared_ptr<Epoch> current = epoch();; current = epoch(current.get())) {
    ServiceReader& reader = current->service(service);
    if (auto answer = current->read(reader, rows(reader), when, promised_revision())) {
      return {current, &reader, std::move(*answer)};
    }
  }
}

std::shared_ptr<Epoch> Engine::refresh() {
  std::shared_ptr<Epoch> current = epoch();
  const uint64_t revision = store_->status().revision;
  while (!current->catch_up(revision)) current = epoch(current.get());
  std::shared_ptr<Epoch> retired;
  const std::scoped_lock lock(mutex_);
  refreshed_revision_ = std::max(refreshed_revision_, revision);
  if (retired_.use_count() == 1) retired = std::move(retired_);
  return current;
}

}  // namespace tilesaw
