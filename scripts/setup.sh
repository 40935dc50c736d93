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

use_prebuilt_rocksdb() {
  conda_install "rocksdb-$rocksdb_version" "rocksdb=$rocksdb_version=*default" || return 1
  mkdir -p .cargo
  printf '[env]\nROCKSDB_LIB_DIR = "%s"\n' "$cache/rocksdb-$rocksdb_version/lib" >.cargo/config.toml
}

has cargo || die "Rust is missing: install it with rustup"
has c++ || install_packages build-essential llvm
has_libclang || install_packages libclang-dev llvm

if [ -z "${ROCKSDB_LIB_DIR:-}" ] && ! use_prebuilt_rocksdb; then
  rm -f .cargo/config.toml
  say "No prebuilt RocksDB, so it will be compiled from source: about 30 CPU-minutes."
  say "To skip that, install micromamba, mamba or conda and run this again."
fi

case ${1:-} in
  test)
    has kcat || install_packages kcat kcat
    scripts/kafka.sh install
    ;;
  lint)
    has shellcheck || install_packages shellcheck shellcheck
    { cargo fmt --version && cargo clippy --version; } >/dev/null 2>&1 || rustup component add rustfmt clippy
    ;;
esac
