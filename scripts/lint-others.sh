#!/usr/bin/env bash
# Lints the Python and the dashboard, after installing the tools into the cache.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/common.sh

# gguf, at the version in local-model.sh, and NumPy are here for their types.
tools=$cache/lint-python
pip_install "$tools" ruff==0.17.8 mypy==2.5.0 gguf==0.17.1 numpy==2.4.6

options=(--isolated --no-cache --line-length 120)
"$tools/bin/ruff" check "${options[@]}" scripts tests/e2e
"$tools/bin/ruff" format --check "${options[@]}" scripts tests/e2e
"$tools/bin/mypy" --strict --cache-dir "$tools/mypy-cache" scripts/*.py

provide_node_tools
(cd dashboard && biome ci --error-on-warnings --colors=off)
