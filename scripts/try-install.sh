#!/usr/bin/env bash
# Checks that PREFIX/bin/portent does its main job with nothing but the system's own files.
#
#   try-install.sh PREFIX
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

prefix=$(cd "$1" && pwd)
if [ "$(uname)" = Darwin ]; then
  libraries=$(otool -L "$prefix/bin/portent" | awk 'NR > 1 { print $1 }')
else
  libraries=$(ldd "$prefix/bin/portent" | awk '/=>/ { print $3 }')
fi
if grep -Ev '^/(lib|usr/lib|System)' <<<"$libraries" >&2; then
  die "portent needs the libraries above, which are not the system's"
fi

# With bubblewrap, the checkout, the caches and the home directory cannot be seen.
confined=()
if [ "$(uname)" = Linux ]; then
  has bwrap || install_packages bubblewrap bubblewrap
  confined=(bwrap --dev /dev --tmpfs /tmp --ro-bind "$prefix" "$prefix" --chdir /tmp)
  for directory in /bin /etc /lib /lib64 /usr; do confined+=(--ro-bind-try "$directory" "$directory"); done
  "${confined[@]}" true || {
    say "This machine allows no sandbox, so the checkout is not hidden."
    confined=()
  }
fi

# shellcheck disable=SC2016
${confined[@]+"${confined[@]}"} env -i PATH="$prefix/bin:/usr/bin:/bin" bash -euo pipefail -c '
  work=$(mktemp -d) && cd "$work" && trap "rm -r $work" EXIT
  portent sample | portent ingest - >answers
  grep -q dispatch-local answers
  portent replay --verify
' >&2
