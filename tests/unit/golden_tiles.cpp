#include "golden_tiles.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include <fmt/ranges.h>

namespace tilesaw {
namespace {

using Words = std::span<const std::string>;

char hex_byte(Bytes digits) { return static_cast<char>(std::stoi(std::string(digits.substr(0, 2)), nullptr, 16)); }

std::string hex(Bytes bytes) {
  return fmt::format("{:02x}", fmt::join(std::vector<uint8_t>(bytes.begin(), bytes.end()), ""));
}

// From hex, or from quoted text.
std::string parse_bytes(Bytes text) {
  std::string bytes;
  if (!text.starts_with('"')) {
    for (size_t i = 0; i < text.size(); i += 2) bytes += hex_byte(text.substr(i));
    return bytes;
  }
  for (size_t i = 1; i + 1 < text.size(); i += text[i] == '%' ? 3 : 1) {
    bytes += text[i] == '%' ? hex_byte(text.substr(i + 1)) : text[i];
  }
  return bytes;
}

std::string parse_bytes(Words words) { return parse_bytes(fmt::format("{}", fmt::join(words, ""))); }

Int128 parse_integer(Bytes text) {
  const bool negative = text.starts_with('-');
  Int128 number = 0;
  for (const char digit : text.substr(negative)) number = 10 * number + (digit - '0');
  return negative ? -number : number;
}

Function parse_function(const std::string& name) {
  if (const FunctionInfo* const function = find_function(name)) return function->function;
  throw Error("there is no function {}", name);
}

std::pair<std::string, std::string> split_at(const std::string& word, Bytes separator) {
  const size_t place = word.find(separator);
  return {word.substr(0, place), place == Bytes::npos ? "" : word.substr(place + separator.size())};
}

void parse_setting(const std::string& word, Operation& operation) {
  auto [key, rest] = split_at(word, "=");
  std::vector<double> numbers;
  for (; !rest.empty(); rest = split_at(rest, ",").second) numbers.push_back(std::stod(rest));
  if (key == "lists") {
    operation.lists = static_cast<Lists>(numbers.at(0));
  } else if (key == "buckets") {
    operation.bucketed = true;
  } else {
    operation.set(key, numbers, numbers.size() > 1);
  }
}

void add_event(Event event, const std::string& value, GoldenTile& tile) {
  const Kind kind = tile.operation.input.kind;
  if (kind == Kind::kText || kind == Kind::kNested) {
    event.bytes = tile.storage.emplace_back(parse_bytes(value));
  } else if (kind == Kind::kWideDecimal) {
    encoding::write_wide(tile.storage.emplace_back(sizeof(Int128), '\0').data(), parse_integer(value));
    event.bytes = tile.storage.back();
  } else if (kind == Kind::kFloat) {
    event.word = double_to_word(std::strtod(value.c_str(), nullptr));  // `stod` refuses subnormals.
  } else {
    const auto bits = static_cast<uint64_t>(parse_integer(value));
    event.word = kind == Kind::kUnsigned64 ? unsigned_to_word(bits) : static_cast<Word>(bits);
  }
  tile.events.push_back(event);
}

void parse_events(Words words, GoldenTile& tile) {
  Event event{.time = tile.start};
  const Bytes quote = tile.operation.input.kind == Kind::kText ? "\"" : "";
  for (const std::string& word : words) {
    if (const auto [key, value] = split_at(word, "="); !value.empty()) {
      if (key == "time") event.time = std::stoll(value);
      if (key == "position") event.position = std::stoll(value);
      if (key == "sequence") event.sequence = tile.storage.emplace_back(parse_bytes(value));
      if (key == "bucket") event.bucket = tile.storage.emplace_back(parse_bytes(value));
    } else if (const auto [first, last] = split_at(word, ".."); !last.empty()) {
      for (int i = std::stoi(first); i <= std::stoi(last); ++i)
        add_event(event, fmt::format("{0}{1}{0}", quote, i), tile);
    } else {
      add_event(event, word, tile);
    }
  }
}

void parse_line(const std::vector<std::string>& line, GoldenTile& tile) {
  const std::string& key = line[0];
  const Words words = Words(line).subspan(1);
  if (key == "tile") {
    tile.name = fmt::format("{}", fmt::join(words, " "));
  } else if (key == "operation") {
    tile.operation.function = parse_function(line.at(1));
    for (const std::string& word : words.subspan(1)) parse_setting(word, tile.operation);
  } else if (key == "input") {
    tile.operation.input = {.kind = static_cast<Kind>(std::stoi(line.at(1))), .scale = std::stoi(line.at(2))};
    tile.type = parse_bytes(line.at(3));
  } else if (key == "span") {
    tile.start = std::stoll(line.at(1));
    tile.end = std::stoll(line.at(2));
  } else if (key == "add") {
    parse_events(words, tile);
  } else if (key == "bytes") {
    tile.bytes = parse_bytes(words);
  } else if (key == "result") {
    Operation operation = tile.operation;
    operation.function = parse_function(line.at(1));
    tile.results.push_back({.operation = operation, .item = parse_bytes(words.subspan(1))});
  } else {
    throw Error("a golden tile has no `{}`", key);
  }
}

std::string seal(const GoldenTile& golden, const Tile& tile) {
  const std::string body = tile.to_bytes();
  ByteBuffer out;
  SealedTile{.state = golden.operation.state_key(),
             .type = golden.type,
             .start = golden.start,
             .end = golden.end,
             .body = body}
      .write(out);
  return std::string(out.view());
}

// Deals the events to tiles, and merges those through their sealed bytes, last to first.
std::unique_ptr<Tile> merged_from_parts(const GoldenTile& golden, size_t parts) {
  auto total = Tile::create(golden.operation);
  for (size_t part = parts; part-- > 0;) {
    const auto tile = Tile::create(golden.operation);
    for (size_t i = part; i < golden.events.size(); i += parts) tile->add(golden.events[i]);
    total->merge(*Tile::from_bytes(golden.operation, SealedTile::open(seal(golden, *tile)).body));
  }
  return total;
}

std::string finished(const Tile& tile, const Operation& operation) {
  ColumnBuilder out(operation.result_form(), 1);
  tile.finish(operation, out);
  ByteBuffer item;
  out.finish().append_item(0, item);
  return std::string(item.view());
}

}  // namespace

std::vector<std::string> GoldenTile::faults() const {
  std::vector<std::string> found;
  const auto expect = [&](Bytes what, Bytes actual, Bytes expected) {
    if (actual != expected) found.push_back(fmt::format("{}: {} gives {}", name, what, hex(actual)));
  };
  const auto check = [&](Bytes how, const Tile& tile) {
    expect(how, seal(*this, tile), bytes);
    for (const Result& result : results) {
      expect(fmt::format("{} after {}", result.operation.info().names[0], how), finished(tile, result.operation),
             result.item);
    }
  };
  try {
    const auto added = Tile::create(operation);
    for (const Event& event : events) added->add(event);
    check("adding", *added);
    for (const size_t parts : {size_t{2}, size_t{3}, events.size() + 1}) {
      check(fmt::format("merging {} parts", parts), *merged_from_parts(*this, parts));
    }
    check("opening", *Tile::from_bytes(operation, SealedTile::open(bytes).body));
  } catch (const DataError& error) {
    found.push_back(fmt::format("{}: {}", name, error.what()));
  }
  return found;
}

std::deque<GoldenTile> read_golden_tiles() {
  const std::string path = TILESAW_GOLDEN_TILES;
  std::ifstream file(path);
  std::vector<std::vector<std::string>> lines;
  for (std::string text; std::getline(file, text);) {
    if (text.empty() || text.starts_with('#')) continue;
    if (lines.empty() || !text.starts_with(' ')) lines.emplace_back();
    std::istringstream words(text);
    for (std::string word; words >> word;) lines.back().push_back(word);
  }
  if (lines.empty()) throw Error("there are no golden tiles in {}", path);
  std::deque<GoldenTile> tiles;
  for (const auto& line : lines) {
    if (tiles.empty() || line.at(0) == "tile") tiles.emplace_back();
    parse_line(line, tiles.back());
  }
  return tiles;
}

}  // namespace tilesaw
