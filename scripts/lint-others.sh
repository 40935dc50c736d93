#!/usr/bin/env bash
# Lints the Python, the dashboard, the TypeScript and the workflows, after installing the tools into the cache.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/common.sh

# gguf, at the version in local-model.sh, and NumPy are here for their types.
tools=$cache/lint-python
pip_install "$tools" ruff==0.17.8 mypy==2.5.0 gguf==0.17.1 numpy==2.4.6

options=(--isolated --no-cache --line-length 120)
"$tools/bin/ruff" check "${options[@]}" scripts tests/e2e examples/python tests/examples
"$tools/bin/ruff" format --check "${options[@]}" scripts tests/e2e examples/python tests/examples
"$tools/bin/mypy" --strict --cache-dir "$tools/mypy-cache" scripts/*.py
provide_example_python
"$tools/bin/mypy" --strict --cache-dir "$tools/mypy-cache-examples" --python-executable "$example_python" \
  examples/python tests/examples

provide_node_tools
(cd dashboard && biome ci --error-on-warnings --colors=off)
biome ci --error-on-warnings --colors=off --config-path dashboard examples/typescript/*.{ts,json} tests/examples/*.{mts,json} wasm/*.{ts,json}
tsc --project wasm --typeRoots "$node_tools/node_modules/@types" --noEmit
tsc --project tests/examples --typeRoots "$node_tools/node_modules/@types" --noEmit

actionlint_version=1.7.12
if conda_install "actionlint-$actionlint_version" "actionlint=$actionlint_version"; then
  PATH=$cache/actionlint-$actionlint_version/bin:$PATH
fi
has actionlint || die "install actionlint, or else micromamba, mamba or conda"
actionlint .github/workflows/*.yml examples/github-action/*.yml
