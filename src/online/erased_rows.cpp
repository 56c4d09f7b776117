#include "online/erased_rows.h"

#include <ranges>

#include <arrow/array/array_primitive.h>
#include <arrow/compute/api_vector.h>

#include "base/names.h"
#include "base/status.h"
#include "value/buffers.h"
#include "value/from_arrow.h"

namespace tilesaw {
namespace {

void add_derivations(const Definitions& definitions, std::string_view source, std::span<const std::string> names,
                     const Schema& schema, std::set<Erasure::Derivation>& derivations) {
  for (const ViewDefinition& view : definitions.views) {
    if (!same_name(definitions.sources[view.source].name, source) || !is_keyed_by(view, names)) continue;
    Erasure::Derivation derivation{.source = std::string(source)};
    const auto is_selected = [&](const std::string& name) { return find_name(view.select, name, &Named::name); };
    if (std::ranges::any_of(names, [&](const std::string& name) { return is_selected(name).has_value(); })) {
      for (const Named& entry : view.select) derivation.select.emplace_back(entry.name, entry.value.text);
    }
    derivations.insert(std::move(derivation));
  }
  // An event's own id is no one's key, even where another source's key has its name.
  const auto index = find_name(definitions.sources, source, &SourceDefinition::name);
  const auto is_column = [&](const std::string& name) {
    return find_field(schema, name) && !(index && same_name(name, definitions.sources[*index].id.text));
  };
  if (derivations.empty() && std::ranges::all_of(names, is_column)) derivations.emplace();
}

}  // namespace

bool is_keyed_by(const ViewDefinition& view, std::span<const std::string> names) {
  return std::ranges::all_of(
      names, [&](const std::string& name) { return find_name(view.keys, name, &Marked::text).has_value(); });
}

ErasedRows::ErasedRows(std::span<const Erasure> erasures, const Definitions& definitions, std::string_view source,
                       const Schema& schema) {
  for (const Erasure& erasure : erasures) {
    Group& group = groups_[erasure.names];
    for (const Erasure::Hash& key : erasure.keys) {
      Instant& before = group.before.try_emplace(key, erasure.before).first->second;
      before = std::max(before, erasure.before);
    }
    group.later_events.insert(erasure.later_events.begin(), erasure.later_events.end());
    for (const Erasure::Derivation& derivation : erasure.derivations) {
      if (same_name(derivation.source, source)) group.derivations.insert({std::string(source), derivation.select});
    }
  }
  for (auto& [names, group] : groups_) {
    add_derivations(definitions, source, names, schema, group.derivations);
    bind(names, schema, group);
  }
}

void ErasedRows::bind(std::span<const std::string> names, const Schema& schema, Group& group) {
  const Mark mark{"an erased key"};
  for (const Erasure::Derivation& derivation : group.derivations) {
    RowProgram::Definition program;
    for (const std::string& name : names) program.outputs.push_back({name, mark});
    // No `where` comes first to keep out the rows on which the SQL fails.
    for (const auto& [name, sql] : derivation.select) program.select.push_back({name, {"TRY(" + sql + "\n)", mark}});
    try {
      const RowProgram& bound = group.programs.emplace_back(schema, program, "the source");
      columns_.insert(bound.inputs().begin(), bound.inputs().end());
    } catch (const DefinitionError&) {  // NOLINT(bugprone-empty-catch): rows without the key's columns are no one's.
    }
  }
}

std::vector<ErasedRows::Found> ErasedRows::find(const Batch& batch, std::span<const Instant> times) const {
  std::vector<Found> found;
  for (const Group& group : groups_ | std::views::values) {
    for (const RowProgram& program : group.programs) {
      const std::vector<Erasure::Hash> keys = Erasure::hash_keys(program.run(batch).outputs);
      for (Row row = 0; row < keys.size(); ++row) {
        const auto erased = group.before.find(keys[row]);
        if (erased == group.before.end()) continue;
        if (times[row] < erased->second || group.later_events.contains(Erasure::hash_event(keys[row], times[row]))) {
          found.push_back({row, keys[row]});
        }
      }
    }
  }
  std::ranges::stable_sort(found, {}, &Found::row);
  found.erase(std::ranges::unique(found, {}, &Found::row).begin(), found.end());
  return found;
}

Vector<Instant> read_times(const Source& source, const Batch& batch) {
  return batch.origin.blame(source.data.schema()[source.time].name,
                            [&] { return source.time_reader.read(batch.columns[source.time]); });
}

Vector<Row> other_rows(std::span<const ErasedRows::Found> found, size_t count) {
  Vector<Row> rows;
  std::ranges::set_difference(std::views::iota(Row{0}, static_cast<Row>(count)),
                              found | std::views::transform(&ErasedRows::Found::row), std::back_inserter(rows));
  return rows;
}

std::vector<Array> take_rows(std::span<const Array> columns, Vector<Row> rows) {
  const int64_t count = std::ssize(rows);
  const arrow::UInt32Array indices(count, adopt(std::move(rows)));
  std::vector<Array> taken;
  for (const Array& column : columns) {
    taken.push_back(column ? check(arrow::compute::Take(*to_plain(column), indices)) : nullptr);
  }
  return taken;
}

}  // namespace tilesaw
