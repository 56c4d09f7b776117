#include "plan/rewrite.h"

#include <algorithm>

#include <yaml-cpp/yaml.h>

#include "base/names.h"

namespace tilesaw {
namespace {

// Short lists and the maps inside lists stay on one line.
void restyle(YAML::Node node, bool in_list) {
  if (!node.IsMap() && !node.IsSequence()) return;
  const bool is_flat = node.IsSequence() &&
                       std::all_of(node.begin(), node.end(), [](const YAML::Node& item) { return item.IsScalar(); });
  node.SetStyle(in_list || is_flat ? YAML::EmitterStyle::Flow : YAML::EmitterStyle::Block);
  for (const auto& child : node) restyle(node.IsMap() ? child.second : child, in_list || node.IsSequence());
}

template <class Visit>
void visit_field(const YAML::Node& map, std::string_view name, Visit visit) {
  for (const auto& pair : map) {
    if (same_name(pair.first.Scalar(), name)) visit(pair.second);
  }
}

}  // namespace

std::string rewrite_definitions(const std::string& yaml, const std::filesystem::path& from,
                                const std::filesystem::path& to) {
  const YAML::Node root = YAML::Load(yaml);
  const auto move_path = [&](YAML::Node path) {
    const std::string& text = path.Scalar();
    if (text.empty() || text.starts_with('/') || text.contains("://")) return;
    path = (from / text).lexically_normal().lexically_proximate(to).string();
  };
  visit_field(root, "sources", [&](const YAML::Node& sources) {
    for (const auto& source : sources) visit_field(source.second, "path", move_path);
  });
  restyle(root, false);
  return YAML::Dump(root) + "\n";
}

}  // namespace tilesaw
