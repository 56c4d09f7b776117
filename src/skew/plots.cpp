#include "skew/plots.h"

#include <ranges>

#include "time/calendar.h"

namespace tilesaw {

Markup plot_periods(const Findings::Service& service) {
  constexpr double kLeft = 56;
  constexpr double kWidth = 900;
  constexpr double kBottom = 150;
  constexpr double kHeight = 140;
  const Instant first = service.periods.begin()->first;
  const Instant end = service.periods.rbegin()->first + service.period_length;
  const size_t most = std::ranges::max(service.periods | std::views::values, {}, &Findings::Period::vectors).vectors;
  const double step = kWidth * static_cast<double>(service.period_length) / static_cast<double>(end - first);

  Markup plot(R"(<svg class="periods" viewBox="0 0 960 172" role="img" aria-label="Vectors over time">)");
  for (const auto& [start, period] : service.periods) {
    const double x = kLeft + kWidth * static_cast<double>(start - first) / static_cast<double>(end - first);
    plot.add("<g><title>{}: {} vectors, {} with a mismatch, {} off in a plain backfill</title>", format_instant(start),
             period.vectors, period.mismatched, period.plain_differs);
    const auto bar = [&](const char* kind, size_t count, double left, double width) {
      const double height = std::max(1.5, kHeight * static_cast<double>(count) / static_cast<double>(most));
      if (count == 0) return;
      plot.add(R"(<rect class="{}" x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}"/>)", kind, x + left * step,
               kBottom - height, width * step, height);
    };
    bar("agrees", period.vectors, 0.05, 0.9);
    bar("mismatch", period.mismatched, 0.05, 0.45);
    bar("plain", period.plain_differs, 0.5, 0.45);
    plot.add("</g>");
  }
  plot.add(R"(<path class="axis" d="M56 10V150H956"/><text x="50" y="18" text-anchor="end">{}</text>)"
           R"(<text x="50" y="150" text-anchor="end">0</text><text x="56" y="167">{}</text>)"
           R"(<text x="956" y="167" text-anchor="end">{}</text></svg>)",
           most, format_instant(first), format_instant(end));
  return plot;
}

Markup plot_shares(const Findings::Feature& feature, double greatest) {
  Markup plot(R"(<svg class="shares" viewBox="0 0 200 18" role="img" aria-label="Shares that are off">)");
  const auto width_of = [&](size_t count) { return count ? std::max(2.0, 192 * feature.share(count) / greatest) : 0; };
  double x = 0;
  for (size_t cause = 0; const size_t count : feature.by_cause) {
    plot.add(R"(<rect class="cause{}" x="{:.1f}" width="{:.1f}" height="8"><title>{}: {}</title></rect>)", cause, x,
             width_of(count), Findings::kCauses[cause], count);
    x += width_of(count);
    ++cause;
  }
  plot.add(R"(<rect class="plain" y="10" width="{:.1f}" height="8"/></svg>)", width_of(feature.plain_differences));
  return plot;
}

Markup plot_points(const Findings::Feature& feature) {
  if (feature.mismatched.kept.empty() && feature.plain.kept.empty()) return {};
  const std::array series = {std::pair("agrees", &feature.agreeing), std::pair("plain", &feature.plain),
                             std::pair("mismatch", &feature.mismatched)};
  double least = std::numeric_limits<double>::max();
  double greatest = -least;
  for (const auto& [kind, points] : series) {
    for (const auto& [served, backfilled] : points->kept) {
      least = std::min({least, served, backfilled});
      greatest = std::max({greatest, served, backfilled});
    }
  }
  // Halves cannot overflow.
  const double span = std::max(greatest / 2 - least / 2, std::numeric_limits<double>::min());
  const auto place = [&](double value) { return 5 + 170 * ((value / 2 - least / 2) / span); };

  Markup plot(
      R"(<figure><figcaption>{}</figcaption><svg viewBox="0 0 230 215" role="img" aria-label="Served against backfilled">)"
      R"(<path class="axis" d="M40 5V185H220"/><path class="diagonal" d="M40 185L220 5"/>)",
      feature.name);
  for (const auto& [kind, points] : series) {
    for (const auto& [served, backfilled] : points->kept) {
      plot.add(R"(<circle class="{}" cx="{:.1f}" cy="{:.1f}" r="2.2"/>)", kind, 40 + place(served),
               185 - place(backfilled));
    }
  }
  plot.add(
      R"(<text x="40" y="198">{0:.4g}</text><text x="220" y="198" text-anchor="end">{1:.4g}</text>)"
      R"(<text x="130" y="210" text-anchor="middle">served</text>)"
      R"svg(<text transform="translate(32 95) rotate(-90)" text-anchor="middle">backfilled</text></svg></figure>)svg",
      least, greatest);
  return plot;
}

}  // namespace tilesaw
