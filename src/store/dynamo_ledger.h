#pragma once

#include "store/convoy.h"
#include "store/dynamo_address.h"
#include "store/dynamo_state.h"

namespace tilesaw::dynamo {

// The table that holds all of a DynamoDB store that changes, as its readers see it. Thread-safe.
class Ledger {
 public:
  // Makes the store if there is none and it `may_create`.
  Ledger(const Address& address, bool may_create);

  const Address& address() const { return address_; }
  const Table& table() const { return table_; }
  Table table_of(uint64_t generation) const { return {client_, address_.table_of(generation)}; }

  // Makes the store if there is none.
  void create();
  // As it was at some moment during the call.
  State state();
  // Has `attempt` change the latest state, until it returns true: that is, until no other writer comes between.
  void contend(const std::function<bool(State)>& attempt);

  // Those that the state knows of, or later ones.
  Notes notes(const State& state, const std::string& name);
  // To go with the state, which it changes too.
  Change set_notes(State& state, const std::string& name, const Notes& notes) const;

  LogSlice read_log(std::string_view source, LogPosition from, LogPosition to);

  // Removes the entries that are trimmed or replaced, and changes the stamps.
  void purge_logs();

  // The latest state, and its generation's manifest.
  std::pair<State, std::string> manifest();
  // Returns the number of parts.
  size_t put_manifest(uint64_t generation, Bytes manifest) const;
  void remove_manifest(uint64_t generation) const;

 private:
  std::string find_state() const;

  const Address address_;
  const aws::Client client_;
  const Table table_;
  // The state's partition gives 3,000 reads a second, so threads share them.
  Convoy<std::string> state_readers_;
  std::mutex mutex_;
  std::map<std::string, std::pair<uint64_t, Notes>> known_notes_;  // With their revisions.
};

}  // namespace tilesaw::dynamo
