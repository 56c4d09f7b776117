#include "text/csv.h"

#include <algorithm>
#include <limits>
#include <set>

#include <absl/strings/ascii.h>
#include <arrow/buffer.h>
#include <arrow/csv/chunker.h>
#include <arrow/csv/parser.h>

#include "base/names.h"
#include "base/status.h"
#include "value/column.h"

namespace tilesaw {
namespace {

constexpr size_t kMostTitleLines = 100;
constexpr std::string_view kSeparators = ",;\t|";

arrow::csv::ParseOptions parse_options(char separator) {
  arrow::csv::ParseOptions options;
  options.delimiter = separator;
  options.newlines_in_values = true;
  options.ignore_empty_lines = false;  // So that rows can be traced to lines.
  return options;
}

// Calls `visit(text, quoted)` for each cell. Spaces around a cell count only inside quotes.
template <class Visit>
void visit_column(const arrow::csv::BlockParser& parser, size_t column, Visit visit) {
  check(parser.VisitColumn(static_cast<int32_t>(column), [&](const uint8_t* data, uint32_t size, bool quoted) {
    std::string_view text(reinterpret_cast<const char*>(data), size);
    if (!quoted && size > 0 && (data[0] <= ' ' || data[size - 1] <= ' ')) {
      text = absl::StripAsciiWhitespace(text);
      quoted = text.size() > 1 && text.starts_with('"') && text.ends_with('"');  // After a space, Arrow sees no quote.
      if (quoted) text = text.substr(1, text.size() - 2);
    }
    visit(text, quoted);
    return arrow::Status::OK();
  }));
}

struct Header {
  char separator = ',';
  std::vector<std::string> names;
  size_t end = 0;
  size_t matches = 0;

  size_t named() const { return names.size() - std::ranges::count(names, ""); }
};

Header read_header(std::string_view text, size_t begin, char separator, std::span<const std::string> expected) {
  Header header{.separator = separator};
  arrow::csv::BlockParser parser(parse_options(separator), -1, -1, 1);
  uint32_t size = 0;
  if (!parser.ParseFinal(text.substr(begin), &size).ok() || parser.num_rows() == 0) return header;
  header.end = begin + size;
  for (int column = 0; column < parser.num_cols(); ++column) {
    visit_column(parser, column,
                 [&](std::string_view name, bool) { header.names.emplace_back(absl::StripAsciiWhitespace(name)); });
  }
  for (const std::string& name : expected) header.matches += find_name(header.names, name).has_value();
  return header;
}

Header find_header(std::string_view text, std::span<const std::string> expected) {
  Header best;
  size_t begin = 0;
  for (size_t line = 0; line < kMostTitleLines && begin < text.size(); ++line) {
    for (const char separator : kSeparators) {
      Header header = read_header(text, begin, separator, expected);
      if (std::pair(header.matches, header.named()) > std::pair(best.matches, best.named())) best = std::move(header);
    }
    if (best.matches == expected.size() && best.named() > 0) break;
    begin = std::min(text.find_first_of("\r\n", begin), text.size()) + 1;
  }
  return best;
}

class CsvSyntax final : public TextSyntax {
 public:
  CsvSyntax(Header header, std::string_view start) : header_(std::move(header)) {
    // Some programs quote every cell, nulls too. Otherwise quotes tell empty text from a null.
    arrow::csv::BlockParser parser(parse_options(header_.separator), -1, -1, 1);
    uint32_t size = 0;
    if (!parser.ParseFinal(start.substr(header_.end), &size).ok()) return;
    for (int column = 0; column < parser.num_cols(); ++column) {
      visit_column(parser, column, [&](std::string_view, bool quoted) { quotes_everything_ &= quoted; });
    }
  }

  size_t preamble_size() const override { return header_.end; }
  bool suggests_decimal_comma() const override { return header_.separator == ';'; }

  size_t whole_records(std::string_view text) const override {
    if (!text.contains('"')) return text.find_last_of("\r\n") + 1;
    std::shared_ptr<arrow::Buffer> whole;
    std::shared_ptr<arrow::Buffer> partial;
    const auto chunker = arrow::csv::MakeChunker(parse_options(header_.separator));
    check(chunker->Process(std::make_shared<arrow::Buffer>(text), &whole, &partial));
    return whole->size();
  }

  TextBlock split(std::string_view text, Origin origin, const Wanted& wanted) const override {
    std::vector<Misfit> misfits;
    const auto parser = parse(text, origin, misfits);
    const Vector<Flag> filled = filled_records(*parser);
    TextBlock block{.rows = static_cast<size_t>(std::ranges::count(filled, 1)), .origin = origin, .owner = parser};
    if (!misfits.empty() || block.rows != count_lines(text)) {
      refuse_stray_quotes(text, origin);
      block.origin.lines = trace_lines(*parser, filled, misfits, origin);
    }

    for (size_t column = 0; column < header_.names.size(); ++column) {
      if (wanted(header_.names[column])) block.columns.push_back(read_cells(*parser, column, filled));
    }
    return block;
  }

 private:
  // A record that has not as many cells as the header.
  struct Misfit {
    int64_t record;
    std::string problem;  // Empty for a blank line, which is harmless.
  };

  std::shared_ptr<arrow::csv::BlockParser> parse(std::string_view text, const Origin& origin,
                                                 std::vector<Misfit>& misfits) const {
    auto options = parse_options(header_.separator);
    options.invalid_row_handler = [&](const arrow::csv::InvalidRow& row) {
      const bool blank =
          row.text.find_first_not_of(std::string(" \t\r\n") + header_.separator) == std::string_view::npos;
      misfits.push_back({.record = row.number - 1,
                         .problem = blank ? ""
                                          : fmt::format("the header has {} columns, but this row has {}: {}",
                                                        row.expected_columns, row.actual_columns, quote(row.text))});
      return arrow::csv::InvalidRowResult::Skip;
    };
    auto parser = std::make_shared<arrow::csv::BlockParser>(options, header_.names.size(), 1,
                                                            std::numeric_limits<int32_t>::max());
    uint32_t size = 0;
    check(parser->Parse(text, &size), origin.name);
    if (size < text.size()) {
      throw DataError("{}: a quote is never closed: {}", origin.locate(count_lines(text.substr(0, size))),
                      quote(text.substr(size)));
    }
    return parser;
  }

  // Arrow lets text follow a closing quote, so two stray quotes would swallow the rows between them.
  void refuse_stray_quotes(std::string_view text, const Origin& origin) const {
    const std::string ends = {header_.separator, '\r', '\n'};
    for (size_t open = text.find('"'); open != std::string_view::npos; open = text.find('"', open + 1)) {
      if (open > 0 && !ends.contains(text[open - 1])) continue;
      size_t close = text.find('"', open + 1);
      while (text[close + 1] == '"') close = text.find('"', close + 2);
      const std::string_view cell = text.substr(open, close + 1 - open);
      if (count_lines(cell) > 0 && !ends.contains(text[text.find_first_not_of(' ', close + 1)])) {
        throw DataError("{}: a quote is never closed, or closed in the middle of a later cell: {}",
                        origin.locate(count_lines(text.substr(0, open))), quote(cell));
      }
      open = close;
    }
  }

  // Spreadsheets leave rows of bare separators.
  static Vector<Flag> filled_records(const arrow::csv::BlockParser& parser) {
    Vector<Flag> filled(parser.num_rows(), 0);
    for (int column = 0; column < parser.num_cols() && std::ranges::contains(filled, 0); ++column) {
      visit_column(parser, column,
                   [next = filled.data()](std::string_view text, bool) mutable { *next++ |= !text.empty(); });
    }
    return filled;
  }

  // The line of each filled record. Throws for the first misfit that is not blank.
  static std::shared_ptr<const Vector<Row>> trace_lines(const arrow::csv::BlockParser& parser,
                                                        const Vector<Flag>& filled, const std::vector<Misfit>& misfits,
                                                        const Origin& origin) {
    Vector<Row> heights(filled.size(), 1);
    for (int column = 0; column < parser.num_cols(); ++column) {
      visit_column(parser, column, [next = heights.data()](std::string_view text, bool quoted) mutable {
        *next++ += quoted ? count_lines(text) : 0;
      });
    }
    auto lines = std::make_shared<Vector<Row>>();
    auto misfit = misfits.begin();
    Row line = 0;
    for (size_t row = 0, record = 0; row < filled.size() || misfit != misfits.end(); ++record) {
      if (misfit != misfits.end() && std::cmp_equal(misfit->record, record)) {
        if (!misfit->problem.empty()) throw DataError("{}: {}", origin.locate(line), misfit->problem);
        ++misfit;
        ++line;
      } else {
        if (filled[row]) lines->push_back(line);
        line += heights[row++];
      }
    }
    return lines;
  }

  Cells read_cells(const arrow::csv::BlockParser& parser, size_t column, const Vector<Flag>& filled) const {
    Cells cells{.name = header_.names[column]};
    cells.cells.reserve(filled.size());
    visit_column(parser, column, [&, record = size_t{0}, row = Row{0}](std::string_view text, bool quoted) mutable {
      if (!filled[record++]) return;
      if (!text.empty() || (quoted && !quotes_everything_)) cells.cells.push_back({.text = text, .slot = row});
      ++row;
    });
    return cells;
  }

  Header header_;
  bool quotes_everything_ = true;
};

}  // namespace

std::unique_ptr<TextSyntax> csv_syntax(std::string_view start, std::span<const std::string> expected,
                                       std::string_view file) {
  Header header = find_header(start, expected);
  if (header.named() == 0) throw DataError("{}: the file is empty; it needs at least a header", file);
  if (header.names.size() > kMostColumns) throw DataError("{}: there are over {} columns", file, kMostColumns);
  std::set<std::string> seen;
  for (size_t column = 0; column < header.names.size(); ++column) {
    std::string& name = header.names[column];
    if (name.empty()) name = fmt::format("{}{}", kUnnamedColumn, column + 1);
    if (!seen.insert(name).second && header.matches > 0) {
      throw DataError("{}: the header has {} twice", file, quote(name));
    }
  }
  return std::make_unique<CsvSyntax>(std::move(header), start);
}

}  // namespace tilesaw
