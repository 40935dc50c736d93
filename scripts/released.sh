#!/usr/bin/env bash
# Builds the first release from this repository's history, once, and prints the path of its binary.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/common.sh

commit=9121e65
binary=$cache/portent-$commit
if [ ! -x "$binary" ]; then
  say "Building Portent as it was at $commit"
  source=$(mktemp -d)
  trap 'rm -rf "$source"' EXIT
  git archive "$commit" | tar -x -C "$source"
  [ ! -d .cargo ] || cp -R .cargo "$source"
  # Most dependencies are the same, so the target directory is shared. The binary is made under
  # another name, to leave today's in place.
  printf '\n[[bin]]\nname = "released"\npath = "src/main.rs"\n' >>"$source/Cargo.toml"
  target=${CARGO_TARGET_DIR:-$PWD/target}
  (cd "$source" && cargo build --locked --target-dir "$target" --bin released >&2)
  cp "$target/debug/released" "$binary"
fi
echo "$binary"
