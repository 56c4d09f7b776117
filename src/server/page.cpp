#include "server/page.h"

#include "base/names.h"

namespace tilesaw {
namespace {

// Only the page's own files run, they reach only this server, and they cannot turn text into markup.
constexpr const char* kPolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

struct PageFile {
  std::string_view name;
  std::string_view content_type;
  std::string_view body;
};

constexpr std::string_view kScript = "text/javascript; charset=utf-8";
constexpr auto kFiles = std::to_array<PageFile>({
    {
        "",
        "text/html; charset=utf-8",
#include "page_markup.inc"
    },
    {
        "page_style.css",
        "text/css; charset=utf-8",
#include "page_style.inc"
    },
    {
        "page_main.js",
        kScript,
#include "page_main.inc"
    },
    {
        "page_explanation.js",
        kScript,
#include "page_explanation.inc"
    },
    {
        "page_drawing.js",
        kScript,
#include "page_drawing.inc"
    },
    {
        "page_text.js",
        kScript,
#include "page_text.inc"
    },
});

}  // namespace

HttpResponse page_file(Backend& /*backend*/, const HttpRequest& request, std::string_view name) {
  const auto* const file = std::ranges::find(kFiles, name, &PageFile::name);
  if (file == kFiles.end() || (name.empty() && request.path != "/")) {
    throw HttpError(404, "the page has no file {}", quote(name));
  }
  HttpResponse response{.content_type = file->content_type,
                        .headers = {{"Content-Security-Policy", kPolicy},
                                    {"X-Content-Type-Options", "nosniff"},
                                    {"Referrer-Policy", "same-origin"},
                                    {"Cache-Control", "no-cache"}}};
  response.body.append(file->body);
  return response;
}

}  // namespace tilesaw
