# Everything that building, testing and benchmarking need. `make` installs it into build/env.
channels: [conda-forge, nodefaults]
dependencies:
  # Toolchain
  - gxx_linux-64=14
  - sysroot_linux-64=2.28  # The oldest glibc that the wheel runs on.
  - cmake=4.4
  - ninja=1.13
  - ccache=4.14
  - mold=2.40
  - rust=1.96  # For Arrow's Avro decoder.
  # Libraries
  - aws-sdk-cpp=1.11  # The build that Arrow uses.
  - cli11=2.7
  - cpr=1.14
  - fast_float=8.1
  - fmt=12.2
  - indicators=2.3
  - libabseil=20260526
  - libadbc-driver-manager=1.10
  - libarrow=25.0
  - libboost-headers=1.91
  - libduckdb=1.5.1
  - libhiredis=1.3
  - libhwy=1.4
  - libparquet=25.0
  - librdkafka=2.14
  - mimalloc=3.2
  - nanobind=2.12
  - openssl=3
  - simdjson=4.6
  - tbb-devel=2023.1
  - libutf8proc=2.11
  - lmdb=0.9.35
  - prometheus-cpp=1.3
  - xxhash=0.8
  - yaml-cpp=0.8
  # Python
  - python=3.12
  - pip
  - pandas=3.0
  - polars=1.44
  - pyarrow=25.0
  # Tests, linters and peers
  - clang=22.1  # For the headers that clang-tidy needs.
  - clang-tools=22.1
  - curl  # For the README's example.
  - fastavro=1.12
  - gtest=1.18
  - maven=3.9
  - minio-server=2025.01.20
  - moto=5.1
  - mypy=1.20
  - openjdk=21
  - postgresql=18
  - pyspark=4.1
  - pytest=9.1
  - python-confluent-kafka=2.14
  - python-duckdb=1.5.1
  - redis-py=7.4
  - ruff=0.16
  - valkey-server=9.1
