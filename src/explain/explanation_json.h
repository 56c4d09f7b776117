#pragma once

#include "explain/explanation.h"
#include "text/json_writer.h"

namespace tilesaw {

std::string to_json(const Explanation& explanation);

// These write members of an object that is open.
void write_window(const Window& window, JsonWriter& json);
void write_stored(const Explanation::Stored& stored, JsonWriter& json);

}  // namespace tilesaw
