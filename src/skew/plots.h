#pragma once

#include "skew/findings.h"
#include "skew/markup.h"

namespace tilesaw {

// These give SVG, which check_style.css colours.

// The vectors of each period, and how many of them were off.
Markup plot_periods(const Findings::Service& service);
// A feature's share of mismatches by cause, above that of a plain backfill's differences. `greatest` fills the width.
Markup plot_shares(const Findings::Feature& feature, double greatest);
// Served against backfilled numbers. Empty if none is off the diagonal.
Markup plot_points(const Findings::Feature& feature);

}  // namespace tilesaw
