#!/usr/bin/env bash
# Installs what is missing. It prepares a build, and with `test` or `lint` those too.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/common.sh

# The version inside the rocksdb crate: its bindings are generated from that version's headers.
rocksdb_version=11.8.1

has_libclang() {
  [ -n "${LIBCLANG_PATH:-}" ] || [ "$(uname)" = Darwin ] ||
    compgen -G '/usr/lib/llvm-*/lib/libclang.so' >/dev/null ||
    compgen -G '/usr/lib*/libclang.so' >/dev/null
}

# Cargo would compile the crate's own copy again for each profile.
compile_rocksdb() {
  local library=$1/librocksdb.a
  [ ! -f "$library" ] || return 0
  say "Compiling RocksDB, once: up to an hour of CPU time. With micromamba, mamba or conda it comes prebuilt."
  rm -f .cargo/config.toml
  cargo build --locked --release -p librocksdb-sys --target-dir "$1/build"
  mv "$(find "$1/build" -name librocksdb.a | head -n 1)" "$library"
  rm -rf "$1/build"
}

# conda-forge builds RocksDB against a newer C++ library than most systems have, so that is linked in
# too. The linker prefers a shared library, so the two archives get a directory to themselves.
gather_archives() {
  local platform
  [ ! -f "$2/librocksdb.a" ] || return 0
  platform=$(uname -m | sed s/x86_//)
  conda_install libstdcxx-14 "libstdcxx-devel_linux-$platform=14" || die "could not install libstdc++ from conda-forge"
  mkdir -p "$2"
  cp "$(find "$cache/libstdcxx-14" -name 'libstdc++.a' | head -n 1)" "$2"
  cp "$1/librocksdb.a" "$2/draft.a"
  c++ -Wall -Werror -fPIC -c scripts/snappy_overload.cc -o "$2/snappy_overload.o"
  ar rs "$2/draft.a" "$2/snappy_overload.o"
  mv "$2/draft.a" "$2/librocksdb.a"
}

provide_rocksdb() {
  local name=rocksdb-$rocksdb_version directory linking='ROCKSDB_STATIC = "1"'
  if ! conda_install "$name" "rocksdb=$rocksdb_version=*default"; then
    directory=$cache/$name-compiled
    compile_rocksdb "$directory"
  elif [ "$(uname)" = Linux ]; then
    directory=$cache/$name-static
    gather_archives "$cache/$name/lib" "$directory"
  else
    directory=$cache/$name/lib linking=
  fi
  mkdir -p .cargo
  printf '[env]\nROCKSDB_LIB_DIR = "%s"\n%s\n' "$directory" "$linking" >.cargo/config.toml
}

has cargo || die "Rust is missing: install it with rustup"
has c++ || install_packages build-essential llvm
pkg-config --exists openssl 2>/dev/null || install_packages 'libssl-dev pkg-config' 'openssl@3 pkg-config'
# librdkafka leaves OIDC out unless it can link a test against the system's curl.
[ "$(uname)" = Darwin ] || pkg-config --exists libcurl || install_packages libcurl4-openssl-dev curl
has_libclang || install_packages libclang-dev llvm

[ -n "${ROCKSDB_LIB_DIR:-}" ] || provide_rocksdb

case ${1:-} in
  test)
    has git || install_packages git git
    has curl || install_packages 'curl ca-certificates' curl
    has kcat || install_packages kcat kcat
    scripts/kafka.sh install
    scripts/registry.sh install
    scripts/nginx.sh -v
    ;;
  lint)
    has shellcheck || install_packages shellcheck shellcheck
    { cargo fmt --version && cargo clippy --version; } >/dev/null 2>&1 || rustup component add rustfmt clippy
    ;;
esac
