#include "sql/database.h"

#include <random>

#include <absl/strings/str_replace.h>
#include <arrow/array/array_binary.h>
#include <arrow/c/bridge.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "base/names.h"
#include "base/parallel.h"
#include "base/status.h"
#include "files/libraries.h"
#include "sql/adbc.h"

namespace tilesaw {
namespace {

using adbc::call;

std::shared_ptr<arrow::RecordBatch> read_whole(arrow::RecordBatchReader& result) {
  arrow::RecordBatchVector parts;
  while (auto part = Connection::next(result)) parts.push_back(std::move(part));
  if (parts.size() == 1) return parts[0];
  return check(parts.empty() ? arrow::RecordBatch::MakeEmpty(result.schema()) : arrow::ConcatenateRecordBatches(parts));
}

}  // namespace

class Connection::Statement : public adbc::Statement {
  using adbc::Statement::Statement;
};

Database::Database(const std::vector<std::pair<std::string, std::string>>& options, std::string session_setup)
    : handle_(std::make_unique<AdbcDatabase>()),
      session_setup_("SET TimeZone = 'UTC'; SET Calendar = 'gregorian';" + std::move(session_setup)) {
  adbc::Options all = {{"driver", library_folder() / "libduckdb.so"},
                       {"entrypoint", "duckdb_adbc_init"},
                       {"autoinstall_known_extensions", "false"}};
  all.insert(all.end(), options.begin(), options.end());
  adbc::open(*handle_, all);
}

Database::~Database() { AdbcDatabaseRelease(handle_.get(), nullptr); }

std::shared_ptr<Database> Database::for_expressions() {
  // Never destroyed: at exit the library may be gone first.
  static const auto* const database = new auto(std::make_shared<Database>(
      std::vector<std::pair<std::string, std::string>>{
          {"threads", "1"}, {"enable_external_access", "false"}, {"autoload_known_extensions", "false"}},
      ""));
  return *database;
}

std::shared_ptr<Database> Database::for_queries(const std::filesystem::path& base) {
  const std::vector<std::pair<std::string, std::string>> options = {
      {"threads", std::to_string(thread_count())},
      {"memory_limit", fmt::format("{}B", memory::library_allowance())},
      {"temp_directory", memory::spill_folder() / fmt::format("tilesaw-{:08x}", std::random_device()())}};
  return std::make_shared<Database>(
      options, "SET file_search_path = " + quote_literal(std::filesystem::absolute(base / ".").string()));
}

Connection::Connection(std::shared_ptr<Database> database)
    : database_(std::move(database)), handle_(std::make_unique<AdbcConnection>()) {
  adbc::connect(*handle_, *database_->handle_);
  query(database_->session_setup_);
}

Connection::~Connection() {
  prepared_.reset();
  AdbcConnectionRelease(handle_.get(), nullptr);
}

std::shared_ptr<arrow::RecordBatchReader> Connection::stream(const std::string& sql, std::string_view subject) {
  try {
    return Statement(handle_.get(), sql).execute();
  } catch (const DataError& error) {
    throw DataError("{}{}{}", subject, subject.empty() ? "" : ": ", error.what());
  }
}

std::shared_ptr<arrow::RecordBatch> Connection::next(arrow::RecordBatchReader& result, std::string_view subject) {
  auto batch = result.Next();
  if (!batch.ok()) batch = arrow::Status::Invalid(adbc::first_line(batch.status().message()));
  return check(std::move(batch), subject);
}

std::shared_ptr<arrow::RecordBatch> Connection::query(const std::string& sql) { return read_whole(*stream(sql)); }

std::string Connection::query_text(const std::string& sql) {
  return static_cast<const arrow::StringArray&>(*query(sql)->column(0)).GetString(0);
}

std::shared_ptr<arrow::RecordBatch> Connection::query(const std::string& sql, const arrow::RecordBatch& parameters) {
  if (sql != prepared_sql_) {
    prepared_ = std::make_unique<Statement>(handle_.get(), sql);
    prepared_sql_ = sql;
  }
  ArrowArray values{};
  ArrowSchema types{};
  check(arrow::ExportRecordBatch(parameters, &values, &types));
  call(AdbcStatementBind, prepared_->get(), &values, &types);
  return read_whole(*prepared_->execute());
}

void Connection::load(const std::string& table, const std::shared_ptr<arrow::RecordBatch>& rows) {
  Statement statement(handle_.get());
  call(AdbcStatementSetOption, statement.get(), ADBC_INGEST_OPTION_TARGET_TABLE, table.c_str());
  call(AdbcStatementSetOption, statement.get(), ADBC_INGEST_OPTION_TEMPORARY, ADBC_OPTION_VALUE_ENABLED);
  call(AdbcStatementSetOption, statement.get(), ADBC_INGEST_OPTION_MODE, ADBC_INGEST_OPTION_MODE_REPLACE);
  ArrowArrayStream stream{};
  check(arrow::ExportRecordBatchReader(check(arrow::RecordBatchReader::Make({rows})), &stream));
  call(AdbcStatementBindStream, statement.get(), &stream);
  call(AdbcStatementExecuteQuery, statement.get(), nullptr, nullptr);
}

std::string quote_identifier(std::string_view name) { return '"' + absl::StrReplaceAll(name, {{"\"", "\"\""}}) + '"'; }

std::string quote_literal(std::string_view text) { return '\'' + absl::StrReplaceAll(text, {{"'", "''"}}) + '\''; }

Type sql_type(const std::string& name) {
  if (Type type = simple_type_named(name)) return type;
  try {
    // from_json takes the type as a string, so the name never becomes SQL.
    const auto sql = fmt::format("SELECT from_json('null', to_json({}))", quote_literal(name));
    return plain_type(Connection(Database::for_expressions()).query(sql)->schema()->field(0)->type());
  } catch (const DataError&) {
    throw DefinitionError("unknown type {}; use a DuckDB type such as varchar, bigint, double or timestamp",
                          quote(name));
  }
}

}  // namespace tilesaw
