#!/usr/bin/env bash
# Tests the binary with other people's clients: Chromium, schemathesis, the official MCP library and
# the TypeScript compiler. Any arguments go to pytest. With $PORTENT_TEST_BIN set, it builds nothing.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/common.sh

tools=$cache/e2e
pip_install "$tools" pytest==9.2.0 playwright==1.66.1 schemathesis==4.32.5 mcp==2.4.1 prometheus-client==0.27.0 jsonschema==4.26.0
provide_node_tools
has curl || install_packages 'curl ca-certificates' curl
[ -n "${CHROMIUM:-}" ] || has chromium || install_packages 'chromium fonts-dejavu-core' chromium

[ -n "${PORTENT_TEST_BIN:-}" ] || cargo build --locked --quiet
export PORTENT_TEST_BIN=${PORTENT_TEST_BIN:-${CARGO_TARGET_DIR:-$PWD/target}/debug/portent}
PORTENT_TEST_PACKAGE=$(scripts/wasm.sh)
export PORTENT_TEST_PACKAGE CHROMIUM=${CHROMIUM:-$(command -v chromium)} AXE=$node_tools/node_modules/axe-core/axe.min.js
cd tests/e2e
PATH=$tools/bin:$PATH ../../scripts/kafka.sh with pytest --quiet -p no:cacheprovider -p no:schemathesis "$@"
