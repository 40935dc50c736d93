# shellcheck shell=bash
# Shared by the other scripts.

cache=${PORTENT_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/portent}

has() { command -v "$1" >/dev/null 2>&1; }

say() { echo "$*" >&2; }

die() {
  say "error: $*"
  exit 1
}

# install_packages 'DEBIAN NAMES' 'HOMEBREW NAMES'
install_packages() {
  local names as_root=(env DEBIAN_FRONTEND=noninteractive)
  if has apt-get; then
    read -ra names <<<"$1"
    [ "$(id -u)" = 0 ] || as_root=(sudo "${as_root[@]}")
    say "Installing $1"
    "${as_root[@]}" apt-get update -qq >&2
    "${as_root[@]}" apt-get install -y -qq --no-install-recommends "${names[@]}" >&2
  elif has brew; then
    read -ra names <<<"$2"
    brew install "${names[@]}" >&2
  else
    die "install these with your package manager, then try again (Debian's names): $1"
  fi
}

# conda_install NAME SPEC: puts a conda-forge package in $cache/NAME. Fails if nothing can install it.
conda_install() {
  local prefix=$cache/$1 installer
  [ ! -f "$prefix/.installed" ] || return 0
  installer=$(command -v micromamba mamba conda | head -n 1) || true
  [ -n "$installer" ] || return 1
  say "Installing $2 from conda-forge"
  rm -rf "$prefix"
  "$installer" create -y -q -p "$prefix" --override-channels -c conda-forge "$2" >&2 && touch "$prefix/.installed"
}
