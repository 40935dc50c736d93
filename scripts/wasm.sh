#!/usr/bin/env bash
# Builds the npm package of the decisions, and prints the path of its tarball.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/common.sh

triple=wasm32-unknown-unknown
target=${CARGO_TARGET_DIR:-$PWD/target}
package=$target/npm/package

if [ ! -d "$(rustc --print target-libdir --target $triple)" ] && ! rustup target add $triple >&2; then
  # A standard library fits only the compiler that built it, so both come from conda-forge.
  conda_install rust-wasm-1.96 rust=1.96.0 rust-std-$triple=1.96.0 || die "install Rust's target $triple"
  PATH=$cache/rust-wasm-1.96/bin:$PATH
fi
provide_node_tools

cargo build --locked --quiet --package portent-decisions --profile wasm --target $triple
rm -rf "$package"
tsc --project wasm --typeRoots "$node_tools/node_modules/@types" --outDir "$package" >&2
cp wasm/package.json wasm/README.md LICENSE "$package"
cp "$target/$triple/wasm/portent_decisions.wasm" "$package/decisions.wasm"
echo "$target/npm/$(cd "$target/npm" && npm pack --silent ./package)"
