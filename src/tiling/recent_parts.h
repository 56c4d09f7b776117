#pragma once

#include "tiling/lane.h"

namespace tilesaw {

// Cuts the recent events of a cover into runs of events, which may be empty, and one lane's subtotals. Together they
// hold each event once. The newest come first.
void for_each_recent_part(const Recent& recent, const Cover& cover, size_t column, auto visit_events,
                          auto visit_subtotal) {
  Row end = cover.end;
  for (Row next = cover.subtotal; next != Subtotal::kNone && recent.subtotals[next].begin >= cover.begin;) {
    const Subtotal& subtotal = recent.subtotals[next];
    visit_events(recent.events.between(subtotal.end, end));
    visit_subtotal(subtotal, Parts(recent.tiles + subtotal.offset)[column]);
    std::tie(end, next) = std::pair(subtotal.begin, subtotal.earlier);
  }
  visit_events(recent.events.between(cover.begin, end));
}

}  // namespace tilesaw
