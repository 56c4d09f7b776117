#include "stream/staging.h"

#include <numeric>

#include "base/parallel.h"
#include "online/event_check.h"

namespace tilesaw {
namespace {

// Their text and cells should stay in a core's caches.
constexpr size_t kRecordsAtOnce = 4096;

}  // namespace

Staging::Staging(const OnlineSource& source, const Decoder& decoder, std::span<const Bytes> values)
    : source_(source), decoder_(decoder), values_(values) {
  Vector<Row> all(values.size());
  std::ranges::iota(all, 0);
  std::vector<std::vector<Chunk>> blocks((all.size() + kRecordsAtOnce - 1) / kRecordsAtOnce);
  parallel_for(blocks.size(), [&](size_t block) {
    const size_t first = block * kRecordsAtOnce;
    add(std::span(all).subspan(first, std::min(kRecordsAtOnce, all.size() - first)), blocks[block]);
  });
  for (std::vector<Chunk>& block : blocks) std::ranges::move(block, std::back_inserter(chunks_));
}

std::expected<Staging::Chunk, RecordKinds> Staging::check(std::span<const Row> records) const {
  Vector<Bytes> values(records.size());
  std::ranges::transform(records, values.begin(), [&](Row record) { return values_[record]; });
  if (std::ranges::any_of(values, &Bytes::empty)) throw DataError("the record has no value");
  return decoder_.decode(values, source_).transform([&](const GivenRows& given) {
    CheckedEvents events(source_, given, true, false);
    auto bytes = std::make_shared<Vector<char>>(
        encode_entry(source_.source(), events.times, events.logged, Route::kStreamed).release());
    return Chunk{.records = {records.begin(), records.end()},
                 .times = std::move(events.times),
                 .entry = {.source = source_.source().definition.name,
                           .bytes = {.bytes = bytes},
                           .size = bytes->size(),
                           .rows = records.size(),
                           .claims = std::move(events.claims)},
                 .ignored_fields = std::move(events.ignored_fields)};
  });
}

void Staging::add(std::span<const Row> records, std::vector<Chunk>& chunks) {
  const auto take = [&](std::span<const Row> part) {
    auto chunk = check(part);
    if (chunk) chunks.push_back(std::move(*chunk));
    return std::move(chunk).error_or(RecordKinds());
  };
  sift(records, take, [&](Row record, std::string reason) {
    const std::scoped_lock lock(mutex_);
    rejections_.push_back({record, std::move(reason)});
  });
}

void Staging::reject(const std::map<size_t, std::set<Row>>& rows, const std::string& reason) {
  for (size_t index = 0; Chunk& chunk : std::exchange(chunks_, {})) {
    const auto rejected = rows.find(index++);
    if (rejected == rows.end()) {
      chunks_.push_back(std::move(chunk));
      continue;
    }
    Vector<Row> kept;
    for (Row row = 0; const Row record : chunk.records) {
      rejected->second.contains(row++) ? rejections_.push_back({record, reason}) : kept.push_back(record);
    }
    if (!kept.empty()) add(kept, chunks_);
  }
}

}  // namespace tilesaw
