// Makes a training set, and then serves the same features. Run it in this folder.

#include <cstdlib>
#include <iostream>

#include <tilesaw/tilesaw.h>

void check(const tilesaw::Status& status) {
  if (status.ok()) return;
  std::cerr << status.message << '\n';
  std::exit(1);
}

int main() {
  std::unique_ptr<tilesaw::Features> features;
  check(tilesaw::Features::load("features.yaml", &features));
  check(features->backfill({}, "labels.csv", "train.csv"));

  std::unique_ptr<tilesaw::OnlineStore> store;
  check(features->open("store", &store));
  check(store->compact({}));

  tilesaw::IngestOptions once;
  once.idempotency_key = "payment-5";
  check(store->ingest(once, "payments", R"({"user_id": 1, "ts": "2024-07-03T10:00:00Z", "amount": 45, "status": "ok"})",
                      nullptr));

  tilesaw::ReadOptions then;
  then.at = "2024-07-03T11:00:00Z";
  std::vector<tilesaw::FeatureValue> values;
  check(store->get(then, R"({"user_id": 1})", &values));
  std::cout << values[0].name << " = " << std::get<double>(values[0].value) << '\n';
  std::cout << values[1].name << " = " << std::get<int64_t>(values[1].value) << '\n';
}
