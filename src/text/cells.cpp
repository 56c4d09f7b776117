#include "text/cells.h"

#include "base/vectorize.h"

namespace tilesaw {

TILESAW_VECTORIZED size_t count_lines(std::string_view text) {
  if (text.empty()) return 0;
  Row lines = text.back() == '\n' || text.back() == '\r';
  for (size_t i = 0; i + 1 < text.size(); ++i) lines += (text[i] == '\n') | ((text[i] == '\r') & (text[i + 1] != '\n'));
  return lines;
}

}  // namespace tilesaw
