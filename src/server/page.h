#pragma once

#include "server/backend.h"

namespace tilesaw {

// The page, or with a name one of its files. They are the same for every server, so they need no key.
HttpResponse page_file(Backend& backend, const HttpRequest& request, std::string_view name);

}  // namespace tilesaw
