#!/usr/bin/env bash
# Applies the diffs in tests/recipes to a copy of the source, and checks that it compiles.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/common.sh

export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target}
# The path is always the same, so that cargo can reuse what it checked last time.
copy=$cache/recipes
rm -rf "$copy"
mkdir -p "$copy"
cp -R Cargo.* build.rs README.md benches dashboard examples schemas src templates tests topology wasm "$copy"
[ ! -d .cargo ] || cp -R .cargo "$copy"

cd "$copy"
git init --quiet
for recipe in tests/recipes/*.diff; do git apply -p0 "$recipe"; done
grep -q ListReleases src/edges/api/reads.rs || die "the recipes were not applied"
# With the project's own version, cargo would take one for the other in the target directory.
sed -i.bak '1,/^version/s/^version = .*/version = "0.0.0"/' Cargo.toml
cargo check --offline --quiet --lib
