#!/usr/bin/env bash
# Runs each example against a real server, and checks it against tests/vectors. Any arguments go to pytest.
#
# It tests $PORTENT_BIN, or else a debug build, on the broker in $PORTENT_TEST_BROKERS, or else on a new one.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/common.sh

[ -n "${PORTENT_TEST_BROKERS:-}" ] || exec scripts/kafka.sh with scripts/examples.sh "$@"

has curl || install_packages 'curl ca-certificates' curl
has jq || install_packages jq jq
provide_example_python
provide_node_tools

if [ -z "${PORTENT_BIN:-}" ]; then
  cargo build --locked --quiet
  PORTENT_BIN=${CARGO_TARGET_DIR:-$PWD/target}/debug/portent
fi

PORTENT_TEST_CLASSES=$(scripts/peer.sh examples)
PORTENT_TEST_JAVASCRIPT=$(mktemp -d)
trap 'rm -rf "$PORTENT_TEST_JAVASCRIPT"' EXIT
tsc --project tests/examples --typeRoots "$node_tools/node_modules/@types" --outDir "$PORTENT_TEST_JAVASCRIPT"
cp examples/typescript/package.json "$PORTENT_TEST_JAVASCRIPT"
PORTENT_TEST_PACKAGE=$(scripts/wasm.sh)

export PORTENT_BIN PORTENT_TEST_PACKAGE PORTENT_TEST_CLASSES PORTENT_TEST_JAVASCRIPT
PYTHONPATH=examples/python "$example_python" -m pytest --quiet -p no:cacheprovider tests/examples "$@"
