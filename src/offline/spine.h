#pragma once

#include "plan/plan.h"

namespace tilesaw {

struct SpineOptions {
  // One of these two.
  std::string path;
  std::shared_ptr<arrow::Table> table;

  // What is left empty is as in the service's sources, which must then agree.
  std::string timestamp;
  TimeSettings time;

  KeptText kept_text = KeptText::kNone;
};

// The rows that features are wanted for, opened and checked against a service.
class Spine {
 public:
  Spine(const Plan& plan, const Service& service, const SpineOptions& options);

  const Dataset& data() const { return data_; }
  // The columns that hold the time and the service's inputs.
  std::vector<size_t> needed_columns() const;

  // The spine's columns and then the service's features.
  Schema output_schema() const;
  // Gives the columns the layouts of that schema, as files may differ in them.
  void conform(Batch& batch) const;

  Vector<Instant> times(const Batch& batch) const;
  Column keys(const Batch& batch, const JoinDefinition& join, const View& view) const;
  // One of the service's inputs, in its type.
  Array input(const Batch& batch, size_t index) const;

 private:
  struct Settings;
  Spine(const Plan& plan, const Service& service, const SpineOptions& options, const Settings& settings);
  size_t find(const std::string& name, std::string_view role) const;

  const Service& service_;
  std::string name_;
  Dataset data_;
  TimeReader time_reader_;
  size_t time_;
  std::vector<size_t> inputs_;
};

}  // namespace tilesaw
