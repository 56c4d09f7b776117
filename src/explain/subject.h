#pragma once

#include "explain/explanation.h"
#include "explain/question.h"

namespace tilesaw {

// A question, bound to its service: all that the feature depends on. The store and history both explain through it.
class Subject {
 public:
  // A feature of a view.
  struct Aggregate {
    size_t output;  // Of the service.
    size_t join;
    size_t position;  // Among the join's features.
    size_t feature;   // Among the view's.
  };
  // What a read or a backfill gave for one of the service's outputs.
  struct Outcome {
    Array value;
    std::string unavailable;
  };

  // The reader outlives it. Throws DefinitionError for an unknown feature, or for inputs that are wrong or missing.
  Subject(const Definitions& definitions, const ServiceReader& reader, const Question& question);

  const Service& service() const { return reader_.service(); }
  bool is_derived() const { return !derived_.empty(); }
  // By their joins.
  const std::vector<Aggregate>& aggregates() const { return aggregates_; }
  // Every input of the service. Those that the feature does not use are null.
  const GivenRows& given() const { return given_; }
  const Array& input(std::string_view name) const;

  // An aggregate's definition and its windows' bounds, as yet without contents.
  Explanation::Aggregation outline(const Aggregate& aggregate, const View& view, const LeadingEdge& rule, Instant at,
                                   Instant edge) const;
  // How many tiles to list for each window, and how many events.
  size_t limit() const { return limit_; }

  // `aggregations` has one for each aggregate.
  Explanation conclude(Instant at, std::vector<Explanation::Aggregation> aggregations,
                       const std::function<Outcome(size_t output)>& outcome) const;

 private:
  size_t view_feature_count() const { return service().scope.size() - service().input_count; }
  void find_uses(size_t output);
  void take_inputs(const Question& question);

  const ServiceReader& reader_;
  size_t limit_ = 0;
  std::vector<size_t> derived_;  // Outputs. The one in question is first.
  std::vector<Aggregate> aggregates_;
  std::set<size_t> inputs_;
  GivenRows given_;
};

}  // namespace tilesaw
