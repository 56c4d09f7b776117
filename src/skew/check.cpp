#include "skew/check.h"

#include <ranges>

#include <arrow/array/array_nested.h>
#include <arrow/compute/api_vector.h>
#include <arrow/datum.h>
#include <arrow/filesystem/filesystem.h>
#include <arrow/table.h>
#include <arrow/util/byte_size.h>

#include "base/names.h"
#include "base/status.h"
#include "cache/reuse.h"
#include "files/whole_file.h"
#include "online/engine.h"
#include "online/feature_trace.h"
#include "online/remaining_history.h"
#include "read/table_reader.h"
#include "skew/compare.h"
#include "value/from_arrow.h"
#include "value/to_arrow.h"

namespace tilesaw {
namespace {

// A vector is held as it was served, twice replayed, and in the engine's columns.
constexpr size_t kCopiesOfEachVector = 12;

std::shared_ptr<arrow::Table> take_rows(const std::shared_ptr<arrow::Table>& table, Vector<Word> rows) {
  return check(arrow::compute::Take(arrow::Datum(table), to_arrow(Column::of(std::move(rows)), arrow::int64())))
      .table();
}

// Drops the vectors in which anything was unavailable. False if there are none.
bool keep_whole_vectors(served::Vectors& vectors) {
  const auto column = vectors.table->GetColumnByName(Answer::kUnavailableColumn);
  const auto lists = column ? std::dynamic_pointer_cast<arrow::ListArray>(contiguous(*column)) : nullptr;
  Vector<Word> whole;
  for (int64_t row = 0; lists && row < lists->length(); ++row) {
    if (lists->value_length(row) == 0) whole.push_back(row);
  }
  if (!lists || std::ssize(whole) == lists->length()) return false;
  vectors.table = take_rows(vectors.table, std::move(whole));
  return true;
}

class Check {
 public:
  Check(const Definitions& definitions, const Store& store, const CheckRequest& request, bool infer_from_all,
        Progress& progress)
      : definitions_(definitions),
        store_(store),
        request_(request),
        infer_from_all_(infer_from_all),
        progress_(progress) {
    leave_out_erased(definitions_, store);
    for (const Erasure& erasure : Erasure::read_all(store)) erased_at_ = std::max(erased_at_, erasure.before);
    if (const auto generation = store.generation()) manifest_ = Manifest::from_bytes(generation->manifest());
  }

  void add(const served::Vectors& file) {
    const auto service = find_name(definitions_.services, file.header.service, &ServiceDefinition::name);
    if (!request_.service.empty() && !same_name(file.header.service, request_.service)) return;
    if (!service)
      return void(
          notes_.insert(fmt::format("Service {} was served, and is no longer defined", quote(file.header.service))));
    for (auto& [kind, rows] : sort_out(file, *service)) {
      const auto table = take_rows(file.table, std::move(rows));
      held_bytes_ += arrow::util::TotalBufferSize(*table);
      held_[kind].push_back(table);
    }
    if (held_bytes_ * kCopiesOfEachVector > request_.memory_limit) work_off();
  }

  Findings finish() {
    work_off();
    for (auto& [name, service] : findings_.services) {
      for (const Findings::Feature& feature : service.features) {
        if (feature.compared + feature.unavailable + feature.approximate == 0)
          notes_.insert(fmt::format("Feature {} was never served", quote(feature.name)));
      }
    }
    findings_.threshold = request_.threshold;
    findings_.notes.assign(notes_.begin(), notes_.end());
    return std::move(findings_);
  }

 private:
  // Vectors of one kind take one pass over history.
  struct Kind {
    size_t service;
    served::Header header;
    std::string schema;
    std::optional<LeadingEdge::Kind> edge;
    std::vector<Instant> history_until;  // For each source.

    auto operator<=>(const Kind&) const = default;
  };

  std::map<Kind, Vector<Word>> sort_out(const served::Vectors& file, size_t service) {
    const arrow::Table& table = *file.table;
    Kind kind{.service = service, .header = file.header};
    for (const auto& field : table.fields()) {
      if (field->name() != Answer::kUnavailableColumn) kind.schema += field->ToString();
    }
    std::vector<Vector<Instant>> cutoffs;
    for (const SourceDefinition& source : definitions_.sources) {
      cutoffs.push_back(served::words_of(table, served::column_of(source, served::kCutoff), kDistantPast));
    }
    const auto column = table.GetColumnByName(served::kLeadingEdge);
    const Column edges = column ? from_arrow(contiguous(*column)) : Column::nulls(Form::kText, table.num_rows());
    const Vector<Instant> served_at = served::words_of(table, served::kServedAt, 0);

    const Vector<Word> generations = served::words_of(table, served::kGeneration, 0);

    std::map<Kind, Vector<Word>> kinds;
    Vector<Word>* rows = nullptr;
    for (Word row = 0, last = 0; row < table.num_rows(); ++row) {
      if (served_at[row] < erased_at_ && generations[row] != 0) erased_generations_.insert(generations[row]);
      if (served_at[row] < request_.since || served_at[row] >= request_.until) continue;
      if (served_at[row] < erased_at_ || erased_generations_.contains(generations[row])) {
        notes_.insert("Vectors from before keys were last erased are left out, as their events are gone");
        continue;
      }
      const auto edge = parse_leading_edge(edges.is_valid(row) ? edges.bytes.at(row) : "", served::kLeadingEdge);
      if (!rows || edge != kind.edge ||
          std::ranges::any_of(cutoffs, [&](const auto& all) { return all[row] != all[last]; })) {
        kind.edge = edge;
        kind.history_until.clear();
        for (size_t i = 0; i < cutoffs.size(); ++i) {
          kind.history_until.push_back(history_until(definitions_.sources[i], cutoffs[i][row], manifest_));
        }
        rows = &kinds[kind];
      }
      rows->push_back(last = row);
    }
    return kinds;
  }

  void work_off() {
    held_bytes_ = 0;
    for (auto& [kind, tables] : std::exchange(held_, {})) {
      Definitions definitions = definitions_;
      for (ViewDefinition& view : definitions.views) view.edge = edge_rule(view, kind.edge);
      served::Vectors vectors{
          .header = kind.header,
          .table = check(arrow::ConcatenateTables(std::exchange(tables, {}), {.unify_schemas = true}))};
      Plan plan(definitions, infer_from_all_);
      const Service service = plan.service(definitions.services[kind.service]);
      const auto replay_and_compare = [&] {
        const Replay replayed =
            replay(plan, service, *vectors.table, store_, manifest_, request_.memory_limit, progress_);
        if (!replayed.plain)
          notes_.insert("A plain backfill of some vectors would fail, so none of those counts as off: " +
                        replayed.plain_failure);
        compare(plan, service, definitions_, vectors, replayed, findings_.services[service.definition.name]);
      };
      try {
        replay_and_compare();
      } catch (const Incomputable& error) {
        // What makes a value unavailable online may well fail a backfill.
        if (!keep_whole_vectors(vectors)) throw;
        notes_.insert(
            fmt::format("Vectors with unavailable values are left out, as their backfill fails: {}", error.what()));
        if (vectors.table->num_rows() > 0) replay_and_compare();
      }
      const Schema outputs = service.outputs();
      for (const std::string& name : kind.header.meanings | std::views::keys) {
        if (!std::ranges::contains(outputs, name, &Field::name))
          notes_.insert(fmt::format("Feature {} was served, and is no longer defined", quote(name)));
      }
    }
  }

  Definitions definitions_;
  const Store& store_;
  const CheckRequest& request_;
  bool infer_from_all_;
  Progress& progress_;
  Manifest manifest_;
  Instant erased_at_ = kDistantPast;
  std::set<Word> erased_generations_;  // Those that served before then, and may have until the erasure ended.
  std::map<Kind, std::vector<std::shared_ptr<arrow::Table>>> held_;
  size_t held_bytes_ = 0;
  Findings findings_;
  std::set<std::string> notes_;
};

// A file that was last written before `since` has no vector from then on.
std::vector<Location> files_in(const Location& folder, Instant since) {
  constexpr Duration kClockError = kHour;
  std::vector<Location> files;
  for (const arrow::fs::FileInfo& info : list_tree(folder)) {
    if (info.IsFile() && info.extension() == "parquet" && !info.base_name().starts_with('.') &&
        modified_at(info) + kClockError >= since) {
      files.push_back(folder.at(info.path()));
    }
  }
  std::ranges::sort(files, {}, &Location::path);
  return files;
}

}  // namespace

Instant parse_instant_or_age(const std::string& text, std::string_view what) {
  const std::optional<Duration> age = parse_duration(text);
  return age ? wall_clock() - *age : parse_instant(text, what);
}

Findings check_served(const Definitions& definitions, const Store& store, const CheckRequest& request,
                      Progress& progress) {
  if (!request.service.empty()) definitions.service(request.service);
  const Location folder = served::folder(definitions, request.log);
  const std::vector<Location> files = files_in(folder, request.since);
  Findings findings = with_fresh_starts([&](bool infer_from_all, Cache::Use /*use*/) {
    Check check(definitions, store, request, infer_from_all, progress);
    for (const Location& file : files) check.add(served::read(file));
    return check.finish();
  });
  for (const Findings::Service& service : findings.services | std::views::values) {
    if (std::ranges::any_of(service.features, &Findings::Feature::compared)) return findings;
  }
  if (!findings.notes.empty())
    throw DataError("there is nothing to compare in {}. {}", folder.name(), findings.notes.back());
  if (!findings.services.empty()) throw DataError("every value in {} was unavailable", folder.name());
  throw DataError("there are no served vectors to check in {}; `serve --log` and `run --log` write them",
                  folder.name());
}

}  // namespace tilesaw
