#include "base/error.h"
#include "base/figures.h"
#include "skew/plots.h"
#include "skew/reports.h"
#include "time/calendar.h"

namespace tilesaw {
namespace {

constexpr size_t kMostPlots = 48;

constexpr const char* kStyle =
#include "check_style.inc"
    ;

Markup count_and_share(const Findings::Feature& feature, size_t count) {
  return count ? Markup("{} <small>{}</small>", format_count(count), format_share(feature.share(count))) : Markup("0");
}

Markup table_of_features(const Findings& findings, const Findings::Service& service) {
  double greatest = 0;
  for (const Findings::Feature& feature : service.features) {
    greatest = std::max(greatest, feature.share(std::max(feature.mismatches(), feature.plain_differences)));
  }
  Markup table(R"(<table><tr><th>Feature<th class="n">Compared<th class="n">Left out<th class="n">Mismatches)"
               R"(<th>Likely cause<th class="n">Off in a plain backfill<th class="n">By, on average<th>)");
  for (const Findings::Feature& feature : service.features) {
    table.add(R"(<tr class="{}"><td><code>{}</code><td class="n">{}<td class="n">{}<td class="n">{}<td>{})"
              R"(<td class="n">{}<td class="n">{}<td>{})",
              findings.exceeds(feature) ? "fails" : "passes", feature.name, format_count(feature.compared),
              format_count(feature.unavailable + feature.approximate), count_and_share(feature, feature.mismatches()),
              feature.causes(), count_and_share(feature, feature.plain_differences),
              feature.plain_numbers ? fmt::format("{:.4g}", feature.plain_mean_error()) : "",
              plot_shares(feature, greatest));
  }
  table.add("</table>");
  return table;
}

Markup table_of_examples(const Findings::Service& service) {
  Markup rows;
  for (const Findings::Feature& feature : service.features) {
    if (!feature.examples.empty()) rows.add(R"(<tr><th colspan="5"><code>{}</code>)", feature.name);
    for (const Findings::Example& example : feature.examples) {
      rows.add("<tr><td><code>{}</code><td>{}<td><code>{}</code><td><code>{}</code><td>{}", example.inputs,
               format_instant(example.at), example.served, example.backfilled, Findings::kCauses[example.cause]);
    }
  }
  if (rows.html().empty()) return {};
  return Markup(
      R"(<h3>Examples</h3><table class="examples"><tr><th>Request<th>At<th>Served<th>Backfilled<th>Likely cause{}</table>)",
      rows);
}

// Those with mismatches come first.
Markup plots_of_values(const Findings::Service& service) {
  std::vector<const Findings::Feature*> features;
  for (const Findings::Feature& feature : service.features) features.push_back(&feature);
  std::ranges::stable_sort(features, std::greater(), &Findings::Feature::mismatches);
  Markup plots;
  for (size_t count = 0; const Findings::Feature* feature : features) {
    const Markup plot = plot_points(*feature);
    if (!plot.html().empty() && count++ < kMostPlots) plots.add("{}", plot);
  }
  if (plots.html().empty()) return {};
  return Markup(
      R"(<h3>Values</h3><p>A sample of each kind. What agrees lies on the diagonal.</p><div class="plots">{}</div>)",
      plots);
}

Markup key_to_causes() {
  Markup key;
  for (size_t cause = 0; const char* name : Findings::kCauses) key.add(R"(<i class="cause{}"></i>{})", cause++, name);
  return key;
}

}  // namespace

Location report_place(const std::string& name) {
  if (!name.ends_with(".html")) throw DefinitionError("the report's name must end in .html");
  return Location::parse(name);
}

std::string findings_as_html(const Findings& findings) {
  Markup body(R"(<h1>Training against serving</h1><p class="verdict {}">{}.</p>)"
              "<p>A <b>mismatch</b> is a served value that differs from a backfill of the events that the server had. "
              "A <b>plain backfill</b> goes by event time alone, so it also counts what had not arrived.</p>",
              findings.passes() ? "passes" : "fails", findings.verdict());
  for (const std::string& note : findings.notes) body.add(R"(<p class="note">{}.</p>)", note);
  for (const auto& [name, service] : findings.services) {
    body.add(
        R"(<h2>Service {}</h2><p class="key"><i class="agrees"></i>{} vectors<i class="mismatch"></i>{} with a mismatch)"
        R"(<i class="plain"></i>{} off in a plain backfill</p>{}<h3>Features</h3><p class="key">{}<i class="plain"></i>plain backfill</p>{}{}{})",
        name, format_count(service.total.vectors), format_count(service.total.mismatched),
        format_count(service.total.plain_differs), plot_periods(service), key_to_causes(),
        table_of_features(findings, service), plots_of_values(service), table_of_examples(service));
  }
  return fmt::format(
      R"(<!doctype html><html lang="en"><meta charset="utf-8">)"
      R"(<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">)"
      R"(<meta name="viewport" content="width=device-width"><title>tilesaw check</title>)"
      "<style>{}</style><main>{}</main></html>\n",
      kStyle, body.html());
}

}  // namespace tilesaw
