#pragma once

#include "plan/events.h"
#include "plan/fingerprint.h"
#include "store/store.h"

namespace tilesaw {

// A hash of each event's time and values. The store keeps these while history's schema may change, so it ignores the
// columns' order, those that are null, and whether 7 is an integer, a double or text.
Vector<Word> hash_contents(const Source& source, const Batch& batch, std::span<const Instant> times);

// A row claims its contents, which no change of keys affects, and its id under each of the views' keys.
Vector<Write::Claim> make_claims(const SourceRows& rows, const std::map<Fingerprint, Column>& keys);

}  // namespace tilesaw
