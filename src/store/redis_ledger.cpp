#include "store/redis_ledger.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include "base/parallel.h"
#include "base/random.h"
#include "store/log_entry.h"

namespace tilesaw {
namespace {

using redis::Reply;
using redis::Request;

constexpr uint64_t kFormatVersion = 1;
constexpr size_t kSliceBytes = size_t{4} << 20;
// The server takes up to 1 GB at once, and answers nobody else while a script runs.
constexpr size_t kLargestWrite = size_t{256} << 20;
constexpr size_t kMostRowsWithClaims = 500'000;
constexpr size_t kClaimsInRun = 1000;
constexpr size_t kEntriesSweptAtOnce = 256;

constexpr std::string_view kScript =
#include "redis_ledger.inc"
    ;

constexpr std::string_view kNeedsAppendOnly =
    "the server has `appendonly no`, so it would lose pushed events in a crash. They are refused until it has "
    "`appendonly yes`, or the URL has ?durable=false";

void require_within_limits(const Write& write) {
  size_t bytes = 0;
  size_t rows_with_claims = 0;
  for (const Write::Entry& entry : write.entries) {
    bytes += entry.size;
    rows_with_claims += entry.claims.empty() ? 0 : entry.rows;
  }
  if (bytes <= kLargestWrite && rows_with_claims <= kMostRowsWithClaims) return;
  throw DataError("Redis takes up to {} MB of events at once, and up to {} with ids; send them in parts",
                  kLargestWrite >> 20, kMostRowsWithClaims);
}

}  // namespace

// A write's claims are judged here, against those that the server has been found to hold. It stores the write only if
// it holds no others.
class RedisLedger::Claims {
 public:
  struct Run {
    const std::string* source;
    int64_t hour;
    std::vector<const Write::Claim*> claims;
  };

  explicit Claims(const Write& write) : write_(write) { judge(); }

  const Verdict& verdict() const { return *verdict_; }
  std::span<const Run> runs() const { return runs_; }

  // From the script's list of the claims that it holds.
  void learn(const redis::Value& held) {
    std::vector<Identity> staked;
    for (const Run& run : runs_) {
      for (const Write::Claim* claim : run.claims) staked.emplace_back(*run.source, claim->time, claim->identity);
    }
    for (size_t i = 1; i < held.size(); i += 2) {
      held_[staked.at(held[i].number())] = TileReader(held[i + 1].text()).read<uint64_t>();
    }
    judge();
  }

 private:
  using Identity = std::tuple<std::string_view, Instant, uint64_t>;

  void judge() {
    auto known = held_;
    runs_.clear();
    verdict_.emplace(write_, [&](const Write::Entry& entry, const Write::Claim& claim) -> std::optional<uint64_t> {
      const auto [holder, is_new] = known.try_emplace({entry.source, claim.time, claim.identity}, claim.contents);
      if (!is_new) return holder->second;
      const int64_t hour = floor_div(claim.time, kHour);
      const bool goes_on = !runs_.empty() && runs_.back().source == &entry.source && runs_.back().hour == hour &&
                           runs_.back().claims.size() < kClaimsInRun;
      (goes_on ? runs_.back() : runs_.emplace_back(&entry.source, hour)).claims.push_back(&claim);
      return std::nullopt;
    });
  }

  const Write& write_;
  absl::flat_hash_map<Identity, uint64_t> held_;
  std::vector<Run> runs_;
  std::optional<Verdict> verdict_;
};

RedisLedger::RedisLedger(const redis::Address& address, bool may_create)
    : client_(address),
      key_prefix_(fmt::format("{0}:{{{0}}}:", address.prefix)),
      signature_(std::to_string(random_number())) {
  check_settings();
  uint64_t version = client_.run(Request::on("HGET", key("state"), "version")).number();
  if (!version && !may_create) fail(fmt::format("there is no store with the prefix {}", address.prefix));
  if (!version) version = create();
  if (version > kFormatVersion) {
    fail(fmt::format("the store has format version {}, and this release reads up to {}", version, kFormatVersion));
  }
}

uint64_t RedisLedger::create() { return client_.run(step("create", {}).add(kFormatVersion)).number(); }

// Managed servers hide CONFIG, but not INFO.
std::map<std::string, std::string> RedisLedger::info(Bytes key_of_node) {
  const Reply text =
      client_.run(Request(key_of_node).command("INFO", "server", "memory", "persistence", "replication"));
  std::map<std::string, std::string> fields;
  for (const Bytes line : absl::StrSplit(text.text(), "\r\n")) {
    fields.insert(std::pair<std::string, std::string>(absl::StrSplit(line, absl::MaxSplits(':', 1))));
  }
  return fields;
}

std::string RedisLedger::sync_policy() try {
  return client_.run(Request(key("state")).command("CONFIG", "GET", "appendfsync")).pairs()["appendfsync"];
} catch (const Outage&) {
  return "";
}

void RedisLedger::check_settings() {
  if (const std::string policy = client_.address().is_durable ? sync_policy() : "";
      policy == "everysec" || policy == "no") {
    warning_ = fmt::format("{}: the server has `appendfsync {}`, so pushed events wait for its next sync, or time out",
                           client_.address().shown, policy);
  }
  for (const std::string& node : client_.key_for_each_primary()) {
    auto settings = info(node);
    if (settings["maxmemory"] != "0" && settings["maxmemory_policy"] != "noeviction") {
      fail(
          fmt::format("the server has `maxmemory-policy {}`, so it would drop parts of the store; set it to noeviction",
                      settings["maxmemory_policy"]));
    }
    if (settings["aof_enabled"] != "1" && client_.address().is_durable) {
      warning_ = fmt::format("{}: {}", client_.address().shown, kNeedsAppendOnly);
    }
  }
}

std::string RedisLedger::key_of(std::string_view kind, std::string_view source) const {
  return key(fmt::format("{}:{}", kind, absl::AsciiStrToLower(source)));
}

Request RedisLedger::step(std::string_view name, std::span<const std::string> keys) const {
  Request request(key("state"));
  request.command("EVAL", kScript, 1 + keys.size(), key("state"));
  for (const std::string& other : keys) request.add(other);
  request.add(name);
  return request;
}

Store::Status RedisLedger::status() {
  const Reply state = get("revision", "appender", "since", "generation");
  return {.revision = state[0].number(),
          .foreign_revision = state[state[1].text() == signature_ ? 2 : 0].number(),
          .generation = state[3].number()};
}

Request RedisLedger::append_step(const Write& write, const Claims& claims, Bytes summary) const {
  const Verdict& verdict = claims.verdict();
  const XXH128_hash_t receipt = XXH3_128bits(write.idempotency_key.data(), write.idempotency_key.size());
  std::vector<std::string> keys = {key(fmt::format("receipt:{:016x}{:016x}", receipt.high64, receipt.low64)),
                                   key_of("bookmarks", write.owner), key_of("notices", write.owner)};
  for (const Claims::Run& run : claims.runs()) {
    keys.push_back(key_of("hours", *run.source));
    keys.push_back(key_of(fmt::format("claims:{}", run.hour), *run.source));
  }
  std::vector<size_t> stored;
  for (size_t index = 0; index < write.entries.size() && verdict.conflicts.empty(); ++index) {
    if (verdict.duplicates[index].size() == write.entries[index].rows) continue;
    stored.push_back(index);
    keys.push_back(key_of("log", write.entries[index].source));
  }

  Request request = step("append", keys);
  request.add(signature_, summary, write.idempotency_key.empty() ? 0 : Write::kReplayableFor / kSecond);
  request.add(write.bookmarks.size());
  for (const Write::Bookmark& bookmark : write.bookmarks) request.add(bookmark.name, bookmark.expected, bookmark.value);
  request.add(claims.runs().size());
  for (const Claims::Run& run : claims.runs()) {
    request.add(run.hour, run.claims.size());
    for (const Write::Claim* claim : run.claims) {
      store_unaligned(request.add_room(2 * sizeof(Word)),
                      std::array<uint64_t, 2>{static_cast<uint64_t>(claim->time), claim->identity});
      store_unaligned(request.add_room(sizeof(Word)), claim->contents);
    }
  }
  // A write that has conflicts is sent all the same, as it may be a replay, or stale, or have more.
  request.add(verdict.conflicts.empty() ? "store" : "check", write.notices.size());
  for (const auto& [name, text] : write.notices) request.add(name, text);
  request.add(stored.size());
  for (const size_t index : stored) {
    request.add(absl::AsciiStrToLower(write.entries[index].source));
    write_stored_entry(write.entries[index], verdict.duplicates[index],
                       [&](size_t size) { return request.add_room(size); });
  }
  return request;
}

std::vector<uint64_t> RedisLedger::await_durability(Request& request) {
  auto node = info();
  if (node["aof_enabled"] != "1") fail(kNeedsAppendOnly);
  const auto replicas =
      std::ranges::count_if(node, [](const auto& field) { return field.second.contains("state=online"); });
  const Duration patience = client_.address().timeout * 2 / 5 / kMillisecond;  // Both end before the connection's.
  request.command("WAITAOF", 1, 0, patience).command("WAIT", replicas, patience);
  return {1, static_cast<uint64_t>(replicas)};
}

void RedisLedger::require_durability(std::span<const Reply> replies, std::span<const uint64_t> least,
                                     std::string_view what_was_done) const {
  if (least.empty() || (replies[1][0].number() >= least[0] && replies[2].number() >= least[1])) return;
  fail(fmt::format("{}, but did not reach the disk and the replicas in time; set `appendfsync always`", what_was_done));
}

Receipt RedisLedger::append(const Write& write) {
  require_within_limits(write);
  for (Claims claims(write);;) {
    const Verdict& verdict = claims.verdict();
    const std::string summary = verdict.conflicts.empty() ? write.summarize(verdict.duplicates) : "";
    Request request = append_step(write, claims, summary);
    const bool must_last = write.must_last && client_.address().is_durable;
    const std::vector<uint64_t> least = must_last ? await_durability(request) : std::vector<uint64_t>();
    const std::vector<Reply> replies = client_.run({&request, 1}, redis::Client::Repeat::kNever);
    const Bytes outcome = replies[0][0].text();
    if (outcome == "held") {
      claims.learn(replies[0]);
      continue;
    }
    if (outcome == "stale") return {.is_stale = true};
    if (outcome == "unheld") return {.conflicts = verdict.conflicts};
    require_durability(replies, least, "the events are stored");
    return outcome == "replay" ? Receipt{.is_replay = true, .summary = std::string(replies[0][1].text())}
                               : Receipt{.summary = summary};
  }
}

LogSlice RedisLedger::read_log(std::string_view source, LogPosition from, LogPosition to) {
  const Reply log = client_.run(step("read_log", std::array{key_of("log", source), key_of("notices", source)})
                                    .add(absl::AsciiStrToLower(source), from, to, kSliceBytes));
  LogSlice slice{.first = log[0].number(),
                 .end = log[1].number(),
                 .stamp_before = log[2].number(),
                 .stamp = log[3].number(),
                 .notices = log[4].pairs()};
  for (size_t i = 0; i < log[5].size(); ++i) slice.entries.push_back(read_stored_entry(log[5][i].text()));
  return slice;
}

Notes RedisLedger::bookmarks(std::string_view source) {
  Notes found = client_.run(Request::on("HGETALL", key_of("bookmarks", source))).pairs();
  if (found.empty()) get();  // Fails if they have vanished with the rest.
  return found;
}

void RedisLedger::sweep(const BulkLoad::Trim& trim) {
  Request request = step("sweep", std::array{key_of("log", trim.source)});
  request.add(absl::AsciiStrToLower(trim.source), kEntriesSweptAtOnce);
  while (client_.run(request).number() > 0) stop_if_cancelled();

  const std::string hours = key_of("hours", trim.source);
  const Reply past = client_.run(Request::on("ZRANGEBYSCORE", hours, "-inf", floor_div(trim.claims_before, kHour) - 1));
  for (size_t i = 0; i < past.size(); ++i) {
    client_.run(Request::on("UNLINK", past[i].text()));
    client_.run(Request::on("ZREM", hours, past[i].text()));
  }
}

void RedisLedger::replace_entries(std::string_view source, const ErasableStore::Replacements& entries) {
  Request request = step("replace", std::array{key_of("log", source)});
  request.add(entries.size());
  for (const auto& [position, bytes] : entries) request.add(position, stored_without_duplicates(bytes));
  client_.run(request);
}

void RedisLedger::purge() {
  const Reply fields = client_.run(Request::on("HKEYS", key("state")));
  for (size_t i = 0; i < fields.size(); ++i) {
    if (Bytes name = fields[i].text(); absl::ConsumePrefix(&name, "first:")) sweep({.source = std::string(name)});
  }
  Request request = step("count_purge", {});
  const bool can_last = client_.address().is_durable && info()["aof_enabled"] == "1";
  const std::vector<uint64_t> least = can_last ? await_durability(request) : std::vector<uint64_t>();
  require_durability(client_.run({&request, 1}), least, "the erasure is done");
}

}  // namespace tilesaw
