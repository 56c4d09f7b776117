#pragma once

#include <future>

#include "online/ingestion.h"
#include "store/open.h"

namespace tilesaw {

// `address` or, if it is empty, the default folder.
std::string store_address(const Definitions& definitions, const std::string& address);

// Lets a backfill read the sources that have no history from the store's logs. The default store need not exist.
Definitions with_logs_as_history(Definitions definitions, const std::string& address);

// Throws DefinitionError, which calls the setting `what`. Nothing for empty text.
std::optional<LeadingEdge::Kind> parse_leading_edge(std::string_view text, std::string_view what);

// Reads and ingests under one set of definitions, and follows the store from one generation to the next. Thread-safe.
class Engine {
 public:
  // An answer, and what keeps it valid.
  struct Reply {
    std::shared_ptr<Epoch> epoch;
    const ServiceReader* service;
    Answer answer;
  };

  // If `keeps_warm`, call `refresh` often, and between an ingestion's commit and its acknowledgement. Then reads do not
  // wait for events on their way in, nor while a long log is replayed for a new generation: the old one is as exact.
  Engine(Definitions definitions, std::shared_ptr<Store> store, Epoch::Options options = {}, bool keeps_warm = false);

  const Definitions& definitions() const { return definitions_; }
  const std::shared_ptr<Store>& store() const { return store_; }

  // `rows` gives the request, in the service's types if it likes.
  Reply read(std::string_view service, const std::function<GivenRows(const ServiceReader&)>& rows,
             const Epoch::When& when);

  // Call before any read. The observer sees each reply, on the thread that reads.
  using Observer = std::function<void(const Reply&, const Epoch::When&)>;
  void observe_reads(Observer observer) { observer_ = std::move(observer); }

  std::unique_ptr<Ingestion> begin_ingestion(std::string idempotency_key = {}) {
    return std::make_unique<Ingestion>(epoch(), *store_, std::move(idempotency_key));
  }

  // Does now what the next read would have to.
  std::shared_ptr<Epoch> refresh();

  std::shared_ptr<Epoch> epoch() { return current(nullptr).epoch; }

 private:
  struct Current {
    std::shared_ptr<Epoch> epoch;
    uint64_t revision;
    uint64_t promised_revision;  // The one that a read must see.
  };

  // `stale` is one that cannot be used any more.
  Current current(const Epoch* stale);

  const Definitions definitions_;
  const std::shared_ptr<Store> store_;
  const Epoch::Options options_;
  const bool keeps_warm_;
  Observer observer_;

  std::mutex mutex_;

  std::atomic<uint64_t> seen_revision_ = 0;
  uint64_t refreshed_revision_ = 0;
  std::shared_ptr<Epoch> epoch_;
  std::shared_ptr<Epoch> retired_;  // For `refresh` to free, as that takes a while.
  std::shared_future<std::shared_ptr<Epoch>> next_;
};

}  // namespace tilesaw
