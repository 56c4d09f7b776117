# What packaging needs besides the build's environment. `make` installs it into build/env-packaging.
channels: [conda-forge, nodefaults]
dependencies:
  - patchelf=0.19
  - python=3.11  # For its headers. Later Pythons share a wheel, which is built with those of the build's own.
