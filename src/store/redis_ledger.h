#pragma once

#include "redis/client.h"
#include "store/erasable_store.h"

namespace tilesaw {

// All of a Redis store that changes. It is in one slot of a Cluster, so each step of redis_ledger.lua is atomic.
// Thread-safe.
class RedisLedger {
 public:
  // Checks the servers' settings, and makes the store if there is none and it `may_create`.
  RedisLedger(const redis::Address& address, bool may_create);

  redis::Client& client() { return client_; }
  // One of its keys.
  std::string key(std::string_view name) const { return key_prefix_ + std::string(name); }
  // A step of the script, to which the caller adds the arguments.
  redis::Request step(std::string_view name, std::span<const std::string> keys) const;

  // Some of the state's fields.
  template <class... Fields>
  redis::Reply get(const Fields&... fields) {
    redis::Reply reply = client_.run(redis::Request::on("HMGET", key("state"), fields..., "version"));
    if (reply[sizeof...(fields)].is_nil()) fail("the store has vanished from the server");
    return reply;
  }
  // What INFO says of the node that holds the ledger.
  std::map<std::string, std::string> info() { return info(key("state")); }

  // Makes the store if there is none, and returns its format version.
  uint64_t create();
  const std::string& warning() const { return warning_; }
  Store::Status status();
  Receipt append(const Write& write);
  LogSlice read_log(std::string_view source, LogPosition from, LogPosition to);
  Notes bookmarks(std::string_view source);
  // Frees what a swap has trimmed, a little at a time.
  void sweep(const BulkLoad::Trim& trim);
  void replace_entries(std::string_view source, const ErasableStore::Replacements& entries);
  // Frees all entries that are trimmed, and changes the stamps. It waits for the disk, if the server has one in use.
  void purge();

  [[noreturn]] void fail(std::string_view why) const { throw StoreError("{}: {}", client_.address().shown, why); }

 private:
  class Claims;

  std::map<std::string, std::string> info(Bytes key_of_node);
  std::string key_of(std::string_view kind, std::string_view source) const;
  void check_settings();
  // Empty if the server does not say.
  std::string sync_policy();
  redis::Request append_step(const Write& write, const Claims& claims, Bytes summary) const;
  // Adds commands that wait until the request's write is safe, and returns the least that each must count.
  std::vector<uint64_t> await_durability(redis::Request& request);
  void require_durability(std::span<const redis::Reply> replies, std::span<const uint64_t> least,
                          std::string_view what_was_done) const;

  redis::Client client_;
  const std::string key_prefix_;
  const std::string signature_;
  std::string warning_;
};

}  // namespace tilesaw
