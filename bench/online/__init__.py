"""Times compaction, ingest and reads, beside Valkey and Feast, and compares the answers with a backfill."""
