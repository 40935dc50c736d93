#!/usr/bin/env bash
# The Kafka Streams application in benches/streams/peer.
#
#   peer.sh lint       check its layout, and compile it with every warning an error
#   peer.sh format     lay it out
#   peer.sh with CMD   build it, and run CMD with its class path in $PORTENT_PEER_CLASSES
set -euo pipefail
scripts=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=scripts/common.sh
source "$scripts/common.sh"

peer=$scripts/../benches/streams/peer
home=$cache/peer-$(cksum <"$peer/pom.xml" | cut -d ' ' -f 1)
dependencies=org.apache.maven.plugins:maven-dependency-plugin:3.8.1
formatter_version=1.28.0
formatter=$home/google-java-format-$formatter_version-all-deps.jar

javac -version >/dev/null 2>&1 || install_packages default-jdk-headless openjdk
has mvn || install_packages maven maven
maven() { mvn -q -B -f "$peer/pom.xml" "$@" >&2; }

build() {
  if [ ! -d "$home/jars" ]; then
    say "Downloading Kafka Streams"
    maven -DoutputDirectory="$home/partial" "$dependencies:copy-dependencies"
    mv "$home/partial" "$home/jars"
  fi
  javac -Xlint:all,-classfile,-path -Werror -cp "$home/jars/*" -d "$home/classes" "$peer"/*.java
}

lay_out() {
  [ -f "$formatter" ] || maven -DoutputDirectory="$home" "$dependencies:copy" \
    -Dartifact="com.google.googlejavaformat:google-java-format:$formatter_version:jar:all-deps"
  java -jar "$formatter" "$@" "$peer"/*.java
}

case ${1:-} in
  lint) build && lay_out --dry-run --set-exit-if-changed ;;
  format) lay_out --replace ;;
  with) build && PORTENT_PEER_CLASSES="$home/classes:$home/jars/*" "${@:2}" ;;
  *) die "usage: peer.sh lint | format | with COMMAND..." ;;
esac
