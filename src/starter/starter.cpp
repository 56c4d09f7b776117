#include "starter/starter.h"

#include <absl/strings/ascii.h>
#include <arrow/array/array_base.h>
#include <arrow/table.h>

#include "offline/validate.h"
#include "plan/events.h"
#include "read/table_reader.h"
#include "starter/starter_text.h"

namespace tilesaw {
namespace {

namespace fs = std::filesystem;

// About a second's reading.
constexpr size_t kMostBytesChecked = size_t{256} << 20;

// Definitions that lie among their data must not be read as data.
std::string apart_from(const std::string& data, const fs::path& file) {
  const Location location = Location::parse(data);
  const Location definitions = location.at(file);
  if (!location.is_local || !covers(location, definitions)) return data;
  const std::vector<File> files = list_files(location);
  const std::string name = fs::path(files[0].location.path).filename();
  const std::string narrowed = (fs::path(data) / "**" / "*").lexically_normal().string() +
                               name.substr(absl::AsciiStrToLower(name).rfind(files[0].location.extension()));
  if (fs::is_directory(location.path) && list_files(Location::parse(narrowed)).size() == files.size()) return narrowed;
  throw DefinitionError("{} would be among the files of {}; give --out in another folder", file.string(), data);
}

std::string seen_from(const fs::path& folder, const std::string& data) {
  if (!Location::parse(data).is_local || data.starts_with('/') || data.starts_with("~/")) return data;
  const fs::path path = fs::absolute(data);
  const std::string relative = (fs::weakly_canonical(path.parent_path()) / path.filename())
                                   .lexically_relative(fs::weakly_canonical(fs::absolute(folder / ".")))
                                   .lexically_normal();
  return relative.starts_with('~') || relative.starts_with(' ') ? "./" + relative : relative;
}

// The types are still those that the definitions give the real files.
void keep_only_start(Definitions& definitions) {
  const auto table = with_inferred_types([&](bool infer_from_all) {
    Plan plan(definitions, infer_from_all);
    Sample sample = Sample::of(plan.source(0).data, needed_columns(plan.source(0), plan.views_of(0)));
    for (size_t column = sample.schema.size(); column-- > 0;) {
      if (sample.columns[column]) {
        sample.schema[column].type = sample.columns[column]->type();
      } else {
        sample.schema.erase(sample.schema.begin() + static_cast<ptrdiff_t>(column));
      }
    }
    std::erase(sample.columns, nullptr);
    return arrow::Table::Make(to_arrow(sample.schema), sample.columns);
  });
  definitions.sources[0].stand_in = [table, name = definitions.sources[0].path.text](const Schema& /*declared*/) {
    return open_table(table, name);
  };
}

}  // namespace

Starter Starter::make(const std::string& data, const fs::path& file, const StarterOptions& options,
                      Progress& progress) {
  TextOptions text{.expected = options.keys, .identifiers = options.keys};
  if (!options.timestamp.empty()) text.expected.push_back(options.timestamp);
  if (!options.time.format.empty()) text.text.push_back(options.timestamp);
  if (!options.decimal_separator.empty()) text.decimal_separator = options.decimal_separator[0];
  const Sample sample = Sample::open(Location::parse(data), text);
  if (sample.rows == 0) throw DataError("{} has no rows to choose features by", data);
  const Proposal proposal = Proposal::make(sample, options);

  Starter starter{.data = apart_from(data, file),
                  .is_checked_whole = sample.coverage == 1 || sample.bytes_of_all <= kMostBytesChecked,
                  .doubts = proposal.doubts};
  starter.yaml = spell_definitions(proposal, sample.schema, seen_from(file.parent_path(), starter.data),
                                   options.decimal_separator);
  Definitions definitions = Definitions::parse(starter.yaml, "", file.parent_path());
  if (!starter.is_checked_whole) keep_only_start(definitions);
  const Validation validation = validate(definitions, progress);
  starter.features = validation.services[0].features.size();
  starter.rows_checked = validation.sources[0].read;
  return starter;
}

}  // namespace tilesaw
