#!/usr/bin/env bash
# Runs ruff and mypy on the Python scripts, after installing them into the cache.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/common.sh

# gguf, at the version in local-model.sh, and NumPy are here for their types.
packages=(ruff==0.17.8 mypy==2.5.0 gguf==0.17.1 numpy==2.4.6)
tools=$cache/lint-python

# This NumPy needs Python 3.11, and Debian packages ensurepip apart from Python.
has_python() { python3 -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; }

install() {
  local python=python3
  if ! has_python; then
    if conda_install python-3.13 python=3.13; then
      python=$cache/python-3.13/bin/python
    else
      install_packages python3-venv python
      has_python || die "this needs Python 3.11 or later, or else micromamba, mamba or conda"
    fi
  fi
  say "Installing ${packages[*]}"
  "$python" -m venv --clear "$tools"
  "$tools/bin/python" -m pip install --quiet --disable-pip-version-check "${packages[@]}" >&2
  echo "${packages[*]}" >"$tools/.installed"
}

[ "$(cat "$tools/.installed" 2>/dev/null)" = "${packages[*]}" ] || install

options=(--isolated --no-cache --line-length 120)
"$tools/bin/ruff" check "${options[@]}" scripts/*.py
"$tools/bin/ruff" format --check "${options[@]}" scripts/*.py
"$tools/bin/mypy" --strict --cache-dir "$tools/mypy-cache" scripts/*.py
