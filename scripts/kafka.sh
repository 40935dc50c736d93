#!/usr/bin/env bash
# A real single-node Apache Kafka broker on loopback, run from Maven Central's jars.
#
#   kafka.sh start         start it on port $KAFKA_PORT (9092); topics are kept in $KAFKA_DIR
#   kafka.sh stop          stop it
#   kafka.sh with CMD...   run CMD against a new, empty broker named in $PORTENT_TEST_BROKERS
#   kafka.sh install       only download Java, Maven and the jars
#
# $KAFKA_PROPERTIES is added to the broker's properties, and $KAFKA_SCRAM is a user for a new broker.
set -euo pipefail
scripts=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=scripts/common.sh
source "$scripts/common.sh"

version=4.4.0
jars=$cache/kafka-$version
port=${KAFKA_PORT:-9092}
home=${KAFKA_DIR:-$cache/broker-$port}

install() {
  has ps || install_packages procps procps
  java -version >/dev/null 2>&1 || install_packages default-jre-headless openjdk
  [ ! -d "$jars" ] || return 0
  has mvn || install_packages maven maven
  say "Downloading Apache Kafka $version"
  mvn -q -B -f "$scripts/kafka/pom.xml" -Dkafka.version="$version" -DoutputDirectory="$jars.partial" \
    org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies >&2
  mv "$jars.partial" "$jars"
}

listening() { (exec 3<>"/dev/tcp/127.0.0.1/$1") 2>/dev/null; }

# The command line is checked because a stale pid may belong to another program by now.
running() { [ -f "$home/pid" ] && ps -ww -o args= -p "$(cat "$home/pid")" | grep -qF "$home/server.properties"; }

configure() {
  cat >"$home/server.properties" <<EOF
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@127.0.0.1:$((port + 1))
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://127.0.0.1:$port,CONTROLLER://127.0.0.1:$((port + 1))
advertised.listeners=PLAINTEXT://127.0.0.1:$port
log.dirs=$home/data
auto.create.topics.enable=false
group.initial.rebalance.delay.ms=0
offsets.topic.num.partitions=1
offsets.topic.replication.factor=1
transaction.state.log.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
share.coordinator.state.topic.replication.factor=1
share.coordinator.state.topic.min.isr=1
transaction.abort.timed.out.transaction.cleanup.interval.ms=1000
${KAFKA_PROPERTIES:-}
EOF
}

storage_tool() { java -XX:TieredStopAtLevel=1 -cp "$jars/*" kafka.tools.StorageTool "$@" 2>>"$home/broker.log"; }

start() {
  if running; then
    say "Kafka is already running on 127.0.0.1:$port"
    return
  fi
  install
  if listening "$port" || listening $((port + 1)); then
    die "port $port or $((port + 1)) is taken; set KAFKA_PORT to another"
  fi
  mkdir -p "$home"
  : >"$home/broker.log"
  configure
  [ -d "$home/data" ] ||
    storage_tool format --cluster-id="$(storage_tool random-uuid)" -c "$home/server.properties" \
      ${KAFKA_SCRAM:+--add-scram "$KAFKA_SCRAM"} >>"$home/broker.log" ||
    die "could not format the broker's storage (Kafka needs Java 17 or later): $(tail -n 5 "$home/broker.log")"
  nohup java -Xmx768m -cp "$jars/*" kafka.Kafka "$home/server.properties" </dev/null >>"$home/broker.log" 2>&1 &
  echo $! >"$home/pid"
  for _ in $(seq 600); do
    sleep 0.2
    if grep -q 'Kafka Server started' "$home/broker.log"; then
      say "Kafka $version is running on 127.0.0.1:$port"
      return
    fi
    running || break
  done
  die "the broker did not start: $(tail -n 20 "$home/broker.log")"
}

stop() {
  running || return 0
  kill "-$1" "$(cat "$home/pid")"
  while running; do sleep 0.2; done
  rm "$home/pid"
}

case ${1:-} in
  install) install ;;
  start) start ;;
  stop) stop TERM ;;
  with)
    shift
    port=${KAFKA_PORT:-19092}
    while listening "$port" || listening $((port + 1)); do port=$((port + 2)); done
    home=$(mktemp -d)
    trap 'stop KILL; rm -rf "$home"' EXIT
    start
    disown
    PORTENT_TEST_BROKERS=127.0.0.1:$port "$@"
    ;;
  *) die "usage: kafka.sh start | stop | with COMMAND... | install" ;;
esac
