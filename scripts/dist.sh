#!/usr/bin/env bash
# Builds the archive for this machine's platform in target/dist, and tries what is in it.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/common.sh

target=${CARGO_TARGET_DIR:-$PWD/target}
# Homebrew's OpenSSL is not one of the system's libraries.
[ "$(uname)" != Darwin ] || export OPENSSL_STATIC=1
cargo build --locked --release

name=$("$target/release/portent" --version | tr ' ' -)-$(rustc --print host-tuple)
root=$target/dist/$name
rm -rf "$root"
mkdir -p "$root"/{bin,share/{bash-completion/completions,zsh/site-functions,fish/vendor_completions.d,doc/portent}}
strip -o "$root/bin/portent" "$target/release/portent"
"$root/bin/portent" completions bash >"$root/share/bash-completion/completions/portent"
"$root/bin/portent" completions zsh >"$root/share/zsh/site-functions/_portent"
"$root/bin/portent" completions fish >"$root/share/fish/vendor_completions.d/portent.fish"
"$root/bin/portent" man "$root/share/man/man1"
cp -R CHANGELOG.md LICENSE README.md docs "$root/share/doc/portent"
cargo tree --locked --edges normal --prefix none --format '{p}: {l}' | sed 's/ ([^)]*):/:/; s/ (\*)$//' | sort -u \
  >"$root/share/doc/portent/crates.txt"

(cd "$target/dist" && tar -czf "$name.tar.gz" "$name" && shasum -a 256 "$name.tar.gz" >"$name.tar.gz.sha256")
rm -rf "$root"

elsewhere=$(mktemp -d)
trap 'rm -rf "$elsewhere"' EXIT
tar -xzf "$root.tar.gz" --strip-components 1 -C "$elsewhere"
scripts/try-install.sh "$elsewhere"
echo "$root.tar.gz"
