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

# conda_install NAME SPEC...: puts conda-forge packages in $cache/NAME. Fails if nothing can install them.
conda_install() {
  local prefix=$cache/$1 installer
  [ ! -f "$prefix/.installed" ] || return 0
  installer=$(command -v micromamba mamba conda | head -n 1) || true
  [ -n "$installer" ] || return 1
  say "Installing ${*:2} from conda-forge"
  rm -rf "$prefix"
  "$installer" create -y -q -p "$prefix" --override-channels -c conda-forge "${@:2}" >&2 && touch "$prefix/.installed"
}

# is_installed DIRECTORY PACKAGE...
is_installed() { [ "$(cat "$1/.installed" 2>/dev/null)" = "${*:2}" ]; }

# Debian packages ensurepip apart from Python.
has_python() { python3 -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; }

# pip_install DIRECTORY PACKAGE...: makes DIRECTORY a virtual environment with these packages.
pip_install() {
  local python=python3
  ! is_installed "$@" || return 0
  if ! has_python; then
    if conda_install python-3.13 python=3.13; then
      python=$cache/python-3.13/bin/python
    else
      install_packages python3-venv python
      has_python || die "this needs Python 3.11 or later, or else micromamba, mamba or conda"
    fi
  fi
  say "Installing ${*:2}"
  "$python" -m venv --clear "$1"
  "$1/bin/python" -m pip install --quiet --disable-pip-version-check "${@:2}" >&2
  echo "${*:2}" >"$1/.installed"
}

# Puts the checkers of the dashboard and the TypeScript example on the PATH. The dashboard itself needs no Node.
provide_node_tools() {
  local packages=(@biomejs/biome@2.6.11 typescript@5.9.3 @types/node@20.19.43 openapi-typescript@7.13.0 axe-core@4.14.1)
  node_tools=$cache/node-tools
  has npm || install_packages npm node
  if ! is_installed "$node_tools" "${packages[@]}"; then
    say "Installing ${packages[*]}"
    mkdir -p "$node_tools"
    npm install --silent --no-audit --no-fund --prefix "$node_tools" "${packages[@]}" >&2
    echo "${packages[*]}" >"$node_tools/.installed"
  fi
  PATH=$node_tools/node_modules/.bin:$PATH
}

# Sets $example_python to a Python with the libraries of examples/python and tests/examples. Call it from the root.
provide_example_python() {
  local packages=(pytest==9.2.0 markdown-it-py==4.0.0 pyyaml==6.0.5 types-pyyaml==6.0.12.20250915) package
  while read -r package; do packages+=("$package"); done <examples/python/requirements.txt
  example_python=$cache/examples-python/bin/python
  pip_install "${example_python%/bin/python}" "${packages[@]}"
}
