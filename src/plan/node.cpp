#include "plan/node.h"

#include <cmath>
#include <set>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>
#include <simdjson.h>

#include "base/names.h"

namespace tilesaw {
namespace {

constexpr int kDeepestMerge = 4;
constexpr size_t kMostMerges = 8;

std::string describe_syntax_error(const std::string& yaml, const YAML::Exception& error) {
  const size_t position = std::min<size_t>(std::max(error.mark.pos, 0), yaml.size());
  const size_t start = position == 0 ? 0 : yaml.rfind('\n', position - 1) + 1;
  const std::string line = yaml.substr(start, yaml.find('\n', start) - start);
  const bool has_tab = line.substr(0, line.find_first_not_of(" \t")).contains('\t');
  return fmt::format("not valid YAML: {}: {}", has_tab ? "indent with spaces, not tabs" : error.msg, quote(line));
}

}  // namespace

Node::Node(const YAML::Node& yaml, std::string name, int line, const Node& parent)
    : yaml_(yaml), name_(std::move(name)), source_(parent.source_), file_(parent.file_), line_(line) {
  path_ = parent.path_.empty() || name_ == parent.name_ ? parent.path_ : parent.path_ + ".";
  if (name_ != parent.name_) path_ += name_;
  // YAML takes a leading ! for a tag and drops it, which would turn `! failed` into its opposite.
  const std::string_view text =
      yaml.Mark().is_null() ? ""
                            : std::string_view(*source_).substr(std::min<size_t>(yaml.Mark().pos, source_->size()));
  if (text.starts_with('!') && !text.starts_with("!!")) {
    mark().fail("a value that starts with ! must be quoted; in SQL, write NOT");
  }
}

Node Node::parse(const std::string& yaml, const std::string& file) {
  Node root;
  root.file_ = file;
  root.name_ = "the definitions";
  if (!simdjson::validate_utf8(yaml)) root.mark().fail("the text is not UTF-8; save the file with that encoding");
  // yaml-cpp does not end lines at a lone CR.
  root.source_ = std::make_shared<const std::string>(
      absl::StrReplaceAll(absl::StripPrefix(yaml, "\xEF\xBB\xBF"), {{"\r\n", "\n"}, {"\r", "\n"}}));
  const std::string& text = *root.source_;
  try {
    std::vector<YAML::Node> documents = YAML::LoadAll(text);
    std::erase_if(documents, [](const YAML::Node& document) { return document.IsNull(); });
    if (documents.size() != 1) root.mark().fail("the file must hold one YAML document, but has {}", documents.size());
    root.yaml_ = documents[0];
  } catch (const YAML::Exception& error) {
    root.line_ = error.mark.line;
    root.mark().fail("{}", describe_syntax_error(text, error));
  }
  return root;
}

Mark Node::mark() const {
  if (file_.empty()) return {path_.empty() ? name_ : path_};
  return {fmt::format("{}:{}", file_, line_ + 1)};
}

void Node::allow(const std::vector<std::string>& fields) const {
  for (const Node& entry : entries()) {
    if (!find_name(fields, entry.name_)) entry.mark().fail("{}", unknown_name("field", entry.name_, fields));
  }
}

bool Node::has(std::string_view field) const { return find_name(entries(), field, &Node::name_).has_value(); }

Node Node::operator[](std::string_view field) const {
  const std::vector<Node> fields = entries();
  const auto found = find_name(fields, field, &Node::name_);
  return found ? fields[*found] : Node(YAML::Node(), std::string(field), line_, *this);
}

Node Node::required(std::string_view field) const {
  Node value = (*this)[field];
  if (!value || (value.yaml_.IsScalar() && value.text().empty())) {
    value.mark().fail("`{}` is required in {}", field, quote(name_));
  }
  return value;
}

std::vector<Node> Node::entries() const {
  std::vector<Node> entries;
  if (*this) add_entries(yaml_, 0, entries);
  return entries;
}

void Node::add_entries(const YAML::Node& map, int depth, std::vector<Node>& entries) const {
  if (!map.IsMap()) mark().fail("{} must be a map of names to values", quote(name_));
  std::set<std::string> seen;
  std::vector<YAML::Node> merged;
  const std::vector<Node> earlier = entries;
  for (const auto& pair : map) {
    const int line = pair.first.Mark().line;
    const Node key(pair.first, name_, line, *this);
    const Node entry(pair.second, key.text(), line, *this);
    if (entry.name_.empty()) key.mark().fail("a name is missing");
    if (entry.name_ == "<<") {
      for (const Node& item : entry.items()) merged.push_back(item.yaml_);
    } else if (!seen.insert(absl::AsciiStrToLower(entry.name_)).second) {
      entry.mark().fail("{} is given twice", quote(entry.name_));
    } else if (!find_name(earlier, entry.name_, &Node::name_)) {
      entries.push_back(entry);
    }
  }
  if (merged.size() > (depth < kDeepestMerge ? kMostMerges : 0)) {
    mark().fail("`<<` may merge {} maps, {} deep", kMostMerges, kDeepestMerge);
  }
  for (const YAML::Node& other : merged) add_entries(other, depth + 1, entries);
}

std::vector<Node> Node::items() const {
  if (!is_list()) return *this ? std::vector{*this} : std::vector<Node>();
  std::vector<Node> items;
  for (const auto& item : yaml_) {
    items.push_back(Node(item, name_, item.IsNull() ? line_ : item.Mark().line, *this));
    if (!items.back()) mark().fail("{} has an empty item", quote(name_));
  }
  return items;
}

std::string Node::text() const {
  if (!*this) return "";
  if (!yaml_.IsScalar()) {
    mark().fail("{} must be a single value; quote it if it has brackets, commas or colons", quote(name_));
  }
  return std::string(absl::StripAsciiWhitespace(yaml_.Scalar()));
}

std::vector<Named> Node::named_texts() const {
  std::vector<Named> texts;
  for (const Node& entry : entries()) {
    texts.push_back({.name = entry.name_, .value = entry.marked()});
    if (!texts.back().value) entry.mark().fail("{} has no value; quote SQL that has commas", quote(entry.name_));
  }
  return texts;
}

size_t Node::choice(const std::vector<std::string>& options, size_t fallback) const {
  if (!*this) return fallback;
  const auto found = find_name(options, text());
  if (!found) mark().fail("{}", unknown_name(name_, text(), options));
  return *found;
}

bool Node::flag() const { return choice({"false", "true", "no", "yes", "off", "on"}, 0) % 2; }

std::optional<int64_t> Node::integer(int64_t least, int64_t greatest) const {
  const auto value = number(static_cast<double>(least), static_cast<double>(greatest));
  if (value && *value != std::floor(*value)) mark().fail("`{}` must be a whole number, not {}", name_, quote(text()));
  return value.transform([](double whole) { return static_cast<int64_t>(whole); });
}

std::optional<double> Node::number(double least, double greatest) const {
  if (!*this) return std::nullopt;
  if (double value = 0; absl::SimpleAtod(text(), &value) && value >= least && value <= greatest) return value;
  mark().fail("`{}` must be a number from {} to {}, not {}", name_, least, greatest, quote(text()));
}

std::optional<Duration> Node::duration(Duration least) const {
  if (!*this) return std::nullopt;
  const auto value = parse_duration(text());
  if (!value) {
    mark().fail("{} in `{}` is not a duration such as 30s, 5m, 12h, 7d or 2w, of up to 1,000 years", quote(text()),
                name_);
  }
  if (*value < least) mark().fail("{} in `{}` must be longer than zero", quote(text()), name_);
  return value;
}

}  // namespace tilesaw
