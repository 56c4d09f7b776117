"""Run by Feast's own Python: defines a repository's features, and stores those in its values.parquet."""

import sys
from pathlib import Path

import pandas as pd
from feast import Entity, FeatureStore, FeatureView, Field, FileSource, ValueType  # type: ignore
from feast.types import Float64, Int64  # type: ignore


def main(repository: Path) -> None:
    file = repository / "values.parquet"
    values = pd.read_parquet(file)
    entity = Entity(name="key", join_keys=["key"], value_type=ValueType.INT64)
    fields = [Field(name=name, dtype=Int64 if values[name].dtype.kind == "i" else Float64) for name in values]
    source = FileSource(path=str(file), timestamp_field="ts")
    view = FeatureView(
        name="v", entities=[entity], schema=[each for each in fields if each.name != "ts"], source=source
    )
    store = FeatureStore(str(repository))
    store.apply([entity, view])
    store.write_to_online_store("v", values)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
