#include "skew/compare.h"

#include <absl/container/flat_hash_map.h>
#include <arrow/array/array_nested.h>
#include <arrow/table.h>
#include <arrow/type_traits.h>

#include "base/parallel.h"
#include "base/status.h"
#include "online/answer.h"
#include "read/table_reader.h"
#include "text/convert.h"
#include "text/json_writer.h"
#include "value/from_arrow.h"

namespace tilesaw {
namespace {

using Cause = Findings::Cause;

// One side's values of a feature.
class Values {
 public:
  explicit Values(const arrow::ChunkedArray& column)
      : array_(to_plain(contiguous(column))),
        kind_(ValueType::of(array_->type()).kind),
        column_(from_arrow(array_)),
        json_(json_formatter(array_)) {}

  std::string json(size_t row) const {
    ByteBuffer text;
    json_(static_cast<int64_t>(row), text);
    return std::string(text.view());
  }

  // Nothing unless it is a finite number.
  std::optional<double> number(size_t row) const {
    if (!column_.is_valid(row) || (kind_ != Kind::kFloat && kind_ != Kind::kInteger)) return std::nullopt;
    const double value =
        kind_ == Kind::kFloat ? word_to_double(column_.words[row]) : static_cast<double>(column_.words[row]);
    return std::isfinite(value) ? std::optional(value) : std::nullopt;
  }

  // Nothing unless it is a map.
  std::optional<size_t> entries(size_t row) const {
    const auto* const maps = dynamic_cast<const arrow::MapArray*>(array_.get());
    if (!maps) return std::nullopt;
    return maps->IsNull(static_cast<int64_t>(row)) ? 0 : maps->value_length(static_cast<int64_t>(row));
  }

  Vector<Flag> differences(const Values& other) const {
    // A definition may have changed the type, and Parquet does not have all of Arrow's.
    const bool is_same_type = array_->type()->Equals(other.array_->type());
    Vector<Flag> flags(column_.size());
    for (int64_t row = 0; row < array_->length(); ++row) {
      flags[row] = array_->IsNull(row) != other.array_->IsNull(row) ||
                   (!is_same_type                 ? json(row) != other.json(row)
                    : column_.form == Form::kWord ? column_.words[row] != other.column_.words[row] ||
                                                        column_.is_valid(row) != other.column_.is_valid(row)
                                                  : column_.bytes[row] != other.column_.bytes[row]);
    }
    return flags;
  }

 private:
  Array array_;
  Kind kind_;
  Column column_;
  Formatter json_;
};

// One of the service's features, as it was served and replayed.
struct Output {
  Output(const arrow::ChunkedArray& served, const arrow::ChunkedArray& replayed, const arrow::ChunkedArray& plain)
      : served(served),
        replayed(replayed),
        plain(plain),
        mismatches(this->served.differences(this->replayed)),
        plain_differs(this->served.differences(this->plain)),
        is_unavailable(mismatches.size(), 0) {}

  Values served;
  Values replayed;
  Values plain;
  Vector<Flag> mismatches;
  Vector<Flag> plain_differs;
  Vector<Flag> is_unavailable;
};

class Comparison {
 public:
  Comparison(Plan& plan, const Service& service, const Definitions& definitions, const served::Vectors& vectors,
             const Replay& replay)
      : service_(service),
        table_(*vectors.table),
        replay_(replay),
        schema_(service.outputs()),
        outputs_(schema_.size()),
        times_(served::words_of(table_, served::kAt, 0)),
        served_at_(served::words_of(table_, served::kServedAt, 0)),
        compacted_at_(served::words_of(table_, served::kCompactedAt, kDistantFuture)) {
    const auto& joins = service.definition.joins;
    for (const JoinDefinition& join : joins) {
      const View& view = plan.view(join.view);
      for (const size_t feature : join.features) origins_.push_back({&join, &view, &view.features[feature]});
      const auto fact = [&](const char* name, Word absent) {
        return served::words_of(table_, served::column_of(view.source.definition, name), absent);
      };
      compactions_[view.definition.source] = {fact(served::kCutoff, kDistantPast), fact(served::kCompactedEvents, -1)};
    }
    const served::Header now = served::Header::of(
        definitions, service, [&](size_t join) -> const View& { return plan.view(joins[join].view); });
    for (const Field& output : schema_) {
      const auto then = vectors.header.meanings.find(output.name);
      has_changed_.push_back(then != vectors.header.meanings.end() && then->second != now.meanings.at(output.name));
    }
    parallel_for(schema_.size(), [&](size_t i) {
      const auto served = table_.GetColumnByName(schema_[i].name);
      const auto column = static_cast<int>(i);
      if (served)
        outputs_[i].emplace(*served, *replay.as_served->column(column),
                            replay.plain ? *replay.plain->column(column) : *served);
    });
    mark_unavailable();
    for (const Field& input : service.inputs()) {
      if (const auto column = table_.GetColumnByName(input.name))
        inputs_.emplace_back(input.name, json_formatter(contiguous(*column)));
    }
  }

  void add_to(Findings::Service& findings) const {
    for (const Field& output : schema_) findings.feature(output.name);
    parallel_for(schema_.size(), [&](size_t i) {
      if (outputs_[i]) tally(i, findings.feature(schema_[i].name));
    });
    std::vector<Findings::Period> vectors(times_.size(), {.vectors = 1});
    for (size_t i = 0; i < outputs_.size(); ++i) {
      const std::optional<Output>& output = outputs_[i];
      const std::vector<size_t> used = ingredients(i);
      for (size_t row = 0; output && row < vectors.size(); ++row) {
        if (is_excused(i, used, row)) continue;
        vectors[row].mismatched |= output->mismatches[row];
        vectors[row].plain_differs |= output->plain_differs[row];
      }
    }
    for (size_t row = 0; row < vectors.size(); ++row) findings.count(served_at_[row], vectors[row]);
  }

 private:
  // Of one of the views' features.
  struct Origin {
    const JoinDefinition* join;
    const View* view;
    const Feature* feature;
  };
  // For each row.
  struct Compaction {
    Vector<Instant> cutoffs;
    Vector<Word> events;  // Negative if unknown.
  };

  void mark_unavailable() {
    const auto column = table_.GetColumnByName(Answer::kUnavailableColumn);
    if (!column) return;
    absl::flat_hash_map<Bytes, Output*> by_name;
    for (size_t i = 0; std::optional<Output>& output : outputs_)
      by_name[schema_[i++].name] = output ? &*output : nullptr;
    const auto lists = std::dynamic_pointer_cast<arrow::ListArray>(contiguous(*column));
    const auto entries = lists ? std::dynamic_pointer_cast<arrow::StructArray>(lists->values()) : nullptr;
    if (!entries) throw DataError("the served vectors' column {} has been changed", Answer::kUnavailableColumn);
    const Column names = from_arrow(entries->field(0));
    for (int64_t row = 0; row < lists->length(); ++row) {
      for (int64_t entry = lists->value_offset(row); entry < lists->value_offset(row + 1); ++entry) {
        Output* const output = by_name[names.bytes.at(entry)];
        if (!output) continue;
        output->is_unavailable[row] = 1;
        output->mismatches[row] = output->plain_differs[row] = 0;
      }
    }
  }

  // The views' features that an output is, or is derived from.
  std::vector<size_t> ingredients(size_t index) const {
    if (index < origins_.size()) return {index};
    std::vector<size_t> features;
    for (const size_t column : service_.derived.value().lineage(index - origins_.size()).columns) {
      if (column >= service_.input_count) features.push_back(column - service_.input_count);
    }
    return features;
  }

  // approx_top_k is exact while there are fewer than k values. Past that it need only be within its bound.
  bool may_differ(std::span<const size_t> ingredients, size_t row) const {
    return std::ranges::any_of(ingredients, [&](size_t index) {
      const Operation& operation = origins_[index].feature->operation;
      const std::optional<Output>& output = outputs_[index];
      if (operation.info().obeys_merge_law()) return false;
      return !output || operation.is_grouped() || output->replayed.entries(row).value_or(operation.k) >= operation.k;
    });
  }

  // Whether history has gained events in the feature's windows, as far as the counts of its view can tell.
  std::optional<bool> has_more_events(size_t index, size_t row) const {
    std::optional<bool> has_more;
    for (size_t other = 0; other < origins_.size(); ++other) {
      const Feature& feature = *origins_[other].feature;
      const std::optional<Output>& output = outputs_[other];
      if (origins_[other].join != origins_[index].join || feature.operation.function != Function::kCount || !output ||
          has_changed_[other] || !output->served.number(row)) {
        continue;
      }
      const bool is_more = output->replayed.number(row) > output->served.number(row);
      if (feature.definition->windows == origins_[index].feature->definition->windows) return is_more;
      if (is_more) has_more = true;
    }
    return has_more;
  }

  bool is_excused(size_t index, std::span<const size_t> ingredients, size_t row) const {
    return outputs_[index].value().mismatches[row] && !has_changed_[index] && may_differ(ingredients, row);
  }

  Cause cause_in_view(size_t index, size_t row) const {
    const size_t source = origins_[index].view->definition.source;
    const Replay::Evidence& evidence = replay_.evidence.at(source);
    const Instant cutoff = compactions_.at(source).cutoffs[row];
    const Word events_then = compactions_.at(source).events[row];
    const auto events_now = static_cast<Word>(evidence.events_before.at(cutoff));
    const bool has_left_log = evidence.history_until > cutoff && times_[row] >= cutoff;
    const bool has_changed = evidence.changed_at > compacted_at_[row] || events_now < events_then;
    if (!has_left_log && !has_changed) return Cause::kUnexplained;
    const bool is_late =
        has_more_events(index, row).value_or(has_left_log || (events_then >= 0 && events_now > events_then));
    return is_late ? Cause::kLateData : Cause::kHealedHistory;
  }

  Cause cause_of(size_t index, std::span<const size_t> ingredients, size_t row) const {
    if (has_changed_[index]) return Cause::kChangedDefinition;
    for (const size_t feature : ingredients) {
      if (const std::optional<Output>& output = outputs_[feature]; output && output->mismatches[row])
        return cause_in_view(feature, row);
    }
    return Cause::kUnexplained;
  }

  std::string inputs_of(size_t row) const {
    ByteBuffer text;
    JsonWriter json(text);
    json.object([&] {
      for (const auto& [name, format] : inputs_) json.key(name).value(format, row);
    });
    return std::string(text.view());
  }

  void tally(size_t index, Findings::Feature& feature) const {
    const Output& output = outputs_[index].value();
    const std::vector<size_t> used = ingredients(index);

    for (size_t row = 0; row < times_.size(); ++row) {
      if (output.is_unavailable[row] || is_excused(index, used, row)) {
        ++(output.is_unavailable[row] ? feature.unavailable : feature.approximate);
        continue;
      }
      ++feature.compared;
      const std::optional<double> served = output.served.number(row);
      if (const auto replayed = output.replayed.number(row); served && replayed) {
        (output.mismatches[row] ? feature.mismatched : feature.agreeing).add(*served, *replayed);
      }
      if (output.mismatches[row]) {
        const Cause cause = cause_of(index, used, row);
        if (feature.by_cause[cause]++ < Findings::kExamplesPerCause) {
          feature.examples.push_back(
              {inputs_of(row), times_[row], output.served.json(row), output.replayed.json(row), cause});
        }
      }
      if (!output.plain_differs[row]) continue;
      ++feature.plain_differences;
      if (const auto plain = output.plain.number(row); served && plain) {
        ++feature.plain_numbers;
        feature.plain_total_error += std::abs(*plain - *served);
        feature.plain_greatest_error = std::max(feature.plain_greatest_error, std::abs(*plain - *served));
        feature.plain.add(*served, *plain);
      }
    }
  }

  const Service& service_;
  const arrow::Table& table_;
  const Replay& replay_;
  Schema schema_;
  std::vector<std::optional<Output>> outputs_;  // None for one that was not served.
  std::vector<bool> has_changed_;
  std::vector<Origin> origins_;
  std::vector<std::pair<std::string, Formatter>> inputs_;
  Vector<Instant> times_;
  Vector<Instant> served_at_;
  Vector<Instant> compacted_at_;
  std::map<size_t, Compaction> compactions_;  // By source.
};

}  // namespace

void compare(Plan& plan, const Service& service, const Definitions& definitions, const served::Vectors& vectors,
             const Replay& replay, Findings::Service& findings) {
  Comparison(plan, service, definitions, vectors, replay).add_to(findings);
}

}  // namespace tilesaw
