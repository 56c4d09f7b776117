#include "offline/spine_output.h"

namespace tilesaw {

SpineOutput::SpineOutput(const std::string& path, std::string_view compression)
    : location_(Location::parse(path)), format_(location_.format()), compression_(parse_compression(compression)) {
  if (format_ == FileFormat::kParquet && location_.compression() != arrow::Compression::UNCOMPRESSED) {
    throw DefinitionError("{}: Parquet is compressed inside; use .parquet with --compression", location_.name());
  }
}

KeptText SpineOutput::kept_text() const {
  if (format_ == FileFormat::kParquet) return KeptText::kNone;
  return format_ == FileFormat::kCsv ? KeptText::kAll : KeptText::kJsonStrings;
}

void SpineOutput::write(const Definitions& definitions, const Spine& spine,
                        const std::function<void(Writer&)>& fill) const {
  refuse_to_replace_input(definitions, spine);
  OutputFile file(location_);
  const Schema schema = spine.output_schema();
  const auto writer = format_ == FileFormat::kParquet ? make_parquet_writer(file, schema, compression_)
                                                      : make_text_writer(file, schema);
  fill(*writer);
  stop_if_cancelled();
  file.commit();
}

// Nor may the output become an input of a later run.
void SpineOutput::refuse_to_replace_input(const Definitions& definitions, const Spine& spine) const {
  bool is_input =
      std::ranges::any_of(spine.data().files(), [&](const File& file) { return covers(file.location, location_); });
  for (const SourceDefinition& source : definitions.sources) {
    is_input |= source.path && covers(Location::parse(source.path.text, definitions.base), location_);
    const std::string name = std::filesystem::path(location_.path).filename();
    is_input |= source.query.text.contains("'" + name + "'") || source.query.text.contains("/" + name + "'");
  }
  if (is_input) {
    throw DefinitionError("{} is an input, or matches a source's `path`; choose another name for the output",
                          location_.name());
  }
}

}  // namespace tilesaw
