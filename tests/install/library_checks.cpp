// What the example leaves out: each kind of value and of failure. It is built against an installed prefix.

#include <iostream>

#include <tilesaw/tilesaw.h>

namespace {

struct Printer {
  void operator()(std::monostate /*null*/) const { std::cout << "null"; }
  void operator()(bool value) const { std::cout << "bool " << value; }
  void operator()(int64_t value) const { std::cout << "int " << value; }
  void operator()(double value) const { std::cout << "double " << value; }
  void operator()(const std::string& value) const { std::cout << "text " << value; }
  void operator()(const tilesaw::FeatureValue::Json& value) const { std::cout << "json " << value.text; }
};

void print(const char* step, const tilesaw::Status& status) {
  std::cout << step << ": " << static_cast<int>(status.code) << ' ' << status.message << '\n';
}

}  // namespace

int main() {
  std::unique_ptr<tilesaw::Features> features;
  print("no definitions", tilesaw::Features::load("nothing.yaml", &features));
  print("load", tilesaw::Features::load("features.yaml", &features));
  print("no spine", features->backfill({}, "nothing.csv", "out.csv"));

  std::unique_ptr<tilesaw::OnlineStore> store;
  print("open", features->open("store", &store));
  features.reset();

  tilesaw::ReadOptions then;
  then.at = "2024-01-14T12:00:00Z";
  std::vector<tilesaw::FeatureValue> values;
  print("before compaction", store->get(then, R"({"user": 1})", &values));
  tilesaw::CompactionOptions wrong;
  wrong.cutoff = "soon";
  print("wrong cutoff", store->compact(wrong));
  print("compact", store->compact({}));

  tilesaw::IngestCounts counts;
  print("wrong event", store->ingest({}, "events", R"({"user": 1, "ts": "never"})", &counts));
  print("ingest", store->ingest({}, "events", R"([{"user": 1, "ts": "2024-01-14T10:00:00Z", "amount": 4}])", &counts));
  std::cout << "accepted: " << counts.accepted << '\n';

  print("no key", store->get(then, "{}", &values));
  print("no object", store->get(then, "[1]", &values));
  print("no JSON", store->get(then, "", &values));
  print("get", store->get(then, R"({"user": 1})", &values));
  for (const tilesaw::FeatureValue& feature : values) {
    std::cout << feature.name << ": ";
    std::visit(Printer(), feature.value);
    std::cout << '\n';
  }
  tilesaw::shut_down();
}
