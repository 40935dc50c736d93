#!/usr/bin/env bash
# Installs what is missing. `setup.sh` prepares a build; `setup.sh test` also prepares the tests.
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

use_prebuilt_rocksdb() {
  local prefix=$cache/rocksdb-$rocksdb_version installer
  if ! compgen -G "$prefix/lib/librocksdb.*" >/dev/null; then
    installer=$(command -v micromamba mamba conda | head -n 1) || true
    [ -n "$installer" ] || return 1
    say "Installing RocksDB $rocksdb_version from conda-forge"
    "$installer" create -y -q -p "$prefix" --override-channels -c conda-forge \
      "rocksdb=$rocksdb_version=*default" >&2 || return 1
  fi
  mkdir -p .cargo
  printf '[env]\nROCKSDB_LIB_DIR = "%s"\n' "$prefix/lib" >.cargo/config.toml
}

has cargo || die "Rust is missing: install it with rustup"
has c++ || install_packages build-essential llvm
has_libclang || install_packages libclang-dev llvm

if [ -z "${ROCKSDB_LIB_DIR:-}" ] && ! use_prebuilt_rocksdb; then
  rm -f .cargo/config.toml
  say "No prebuilt RocksDB, so it will be compiled from source: about 30 CPU-minutes."
  say "To skip that, install micromamba, mamba or conda and run this again."
fi

if [ "${1:-}" = test ]; then
  has kcat || install_packages kcat kcat
  scripts/kafka.sh install
fi
