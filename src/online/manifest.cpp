#include "online/manifest.h"

#include "aggregate/wire.h"
#include "base/names.h"

namespace tilesaw {

template <>
struct wire::Members<Manifest::Source> {
  static auto of(auto& source) {
    return std::tie(source.name, source.fingerprint, source.path, source.resolved_path, source.schema, source.cutoff,
                    source.horizon, source.watermark, source.seam, source.replay_from, source.trimmed_before);
  }
};
template <>
struct wire::Members<Manifest::Table> {
  static auto of(auto& table) { return std::tie(table.view, table.fingerprint, table.columns, table.edges); }
};
template <>
struct wire::Members<Manifest> {
  static auto of(auto& manifest) { return std::tie(manifest.compacted_at, manifest.sources, manifest.tables); }
};

Manifest Manifest::from_bytes(Bytes bytes) {
  Manifest manifest;
  if (bytes.empty()) return manifest;
  TileReader in(bytes);
  const auto version = in.read<uint32_t>();
  if (version < 1 || version > kFormatVersion) {
    throw StoreError("the store's tiles have format version {}, and this release reads up to {}", version,
                     kFormatVersion);
  }
  wire::read(in, manifest);
  for (Table& table : manifest.tables) {
    if (version > 1) wire::read(in, table.definition);
  }
  for (Source& source : manifest.sources) {
    if (version > 2) wire::read(in, source.events);
  }
  return manifest;
}

std::string Manifest::to_bytes() const {
  TileWriter out;
  out.write<uint32_t>(kFormatVersion);
  wire::write(out, *this);
  for (const Table& table : tables) wire::write(out, table.definition);
  for (const Source& source : sources) wire::write(out, source.events);
  return out.finish();
}

Manifest::Source Manifest::describe(const Definitions& definitions, size_t source) {
  const SourceDefinition& definition = definitions.sources[source];
  return {.name = definition.name,
          .fingerprint = fingerprint_source(definition),
          .path = definition.path.text,
          .resolved_path = std::filesystem::absolute(definitions.base / "." / definition.path.text).lexically_normal()};
}

const Manifest::Source* Manifest::source_named(std::string_view name) const {
  const auto found = find_name(sources, name, &Source::name);
  return found ? &sources[*found] : nullptr;
}

const Manifest::Source* Manifest::find(const Definitions& definitions, size_t source) const {
  const Source wanted = describe(definitions, source);
  const Source* const stored = source_named(wanted.name);
  if (!stored || stored->fingerprint != wanted.fingerprint) return nullptr;
  // Definitions saved from Python lack the frames that were compacted.
  if (!definitions.sources[source].has_history()) return stored;
  const bool same_path = wanted.path == stored->path || wanted.resolved_path == stored->resolved_path;
  return same_path && !stored->log_is_history() ? stored : nullptr;
}

}  // namespace tilesaw
