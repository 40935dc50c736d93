#!/usr/bin/env bash
# A real Apache Kafka cluster on loopback, run from Maven Central's jars.
#
#   kafka.sh start         start what is not running, on port $KAFKA_PORT (9092); topics are kept in $KAFKA_DIR
#   kafka.sh stop [N]      stop it all, or only the broker N
#   kafka.sh kill [N]      kill -9 the broker N, by default the first
#   kafka.sh with CMD...   run CMD against a new, empty broker named in $PORTENT_TEST_BROKERS
#   kafka.sh install       only download Java, Maven and the jars
#
# It has $KAFKA_BROKERS brokers (1). The controller listens on the next port, and further brokers on those after it.
# The controller is a process of its own, unless $KAFKA_DISPOSABLE says that the broker will never be restarted.
# $KAFKA_PROPERTIES is added to each broker's properties, and $KAFKA_PROPERTIES_N to those of the broker N.
# $KAFKA_CONTROLLER_PROPERTIES is added to the controller's, and $KAFKA_SCRAM is a user for a new cluster.
# $KAFKA_JAVA_OPTIONS go to Java, and $KAFKA_PLUGINS is added to its class path.
set -euo pipefail
scripts=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=scripts/common.sh
source "$scripts/common.sh"

version=4.4.0
jars=$cache/kafka-$version
classes="$jars/*${KAFKA_PLUGINS:+:$KAFKA_PLUGINS}"
port=${KAFKA_PORT:-9092}
home=${KAFKA_DIR:-$cache/broker-$port}
brokers=${KAFKA_BROKERS:-1}
is_disposable=${KAFKA_DISPOSABLE:-}
controller_id=100
session_seconds=6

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

# A node is `controller`, `broker`, `broker-2` and so on.
broker_named() { if [ "$1" = 1 ]; then echo broker; else echo "broker-$1"; fi; }

port_of_broker() { echo $(($1 == 1 ? port : port + $1)); }

# The command line is checked because a stale pid may belong to another program by now.
running() { [ -f "$home/$1.pid" ] && ps -ww -o args= -p "$(cat "$home/$1.pid")" | grep -qF "$home/$1.properties"; }

quorum_properties() {
  printf '%s\n' "controller.quorum.voters=$1@127.0.0.1:$((port + 1))" controller.listener.names=CONTROLLER
}

controller_properties() {
  quorum_properties $controller_id
  printf '%s\n' process.roles=controller node.id=$controller_id "listeners=CONTROLLER://127.0.0.1:$((port + 1))" \
    broker.session.timeout.ms=${session_seconds}000 "${KAFKA_CONTROLLER_PROPERTIES:-}"
}

broker_properties() {
  local plain own=KAFKA_PROPERTIES_$1 replicas=$((brokers < 3 ? brokers : 3))
  plain=PLAINTEXT://127.0.0.1:$(port_of_broker "$1")
  if [ -n "$is_disposable" ]; then
    quorum_properties 1
    printf '%s\n' process.roles=broker,controller "listeners=$plain,CONTROLLER://127.0.0.1:$((port + 1))"
  else
    quorum_properties $controller_id
    printf '%s\n' process.roles=broker "listeners=$plain" broker.heartbeat.interval.ms=500
  fi
  cat <<EOF
node.id=$1
advertised.listeners=$plain
auto.create.topics.enable=false
group.initial.rebalance.delay.ms=0
offsets.topic.num.partitions=$brokers
offsets.topic.replication.factor=$replicas
transaction.state.log.num.partitions=$brokers
transaction.state.log.replication.factor=$replicas
transaction.state.log.min.isr=$((replicas < 3 ? 1 : 2))
share.coordinator.state.topic.replication.factor=1
share.coordinator.state.topic.min.isr=1
transaction.abort.timed.out.transaction.cleanup.interval.ms=1000
${KAFKA_PROPERTIES:-}
${!own:-}
EOF
}

# prepare NODE PORT PROPERTIES
prepare() {
  local node=$home/$1
  ! listening "$2" || die "port $2 is taken; set KAFKA_PORT to another"
  printf '%s\n' "$3" "log.dirs=$node" >"$node.properties"
  [ -d "$node" ] ||
    java -XX:TieredStopAtLevel=1 -cp "$classes" kafka.tools.StorageTool format --cluster-id="$(cat "$home/cluster-id")" \
      -c "$node.properties" ${KAFKA_SCRAM:+--add-scram "$KAFKA_SCRAM"} >"$node.log" 2>&1 ||
    die "could not format the storage of $1 (Kafka needs Java 17 or later): $(tail -n 5 "$node.log")"
}

launch() {
  local node=$home/$1
  : >"$node.log"
  # shellcheck disable=SC2086
  nohup java -Xmx768m ${KAFKA_JAVA_OPTIONS:-} -cp "$classes" kafka.Kafka "$node.properties" </dev/null >>"$node.log" 2>&1 &
  echo $! >"$node.pid"
}

await() {
  for _ in $(seq 600); do
    ! grep -q 'Kafka Server started' "$home/$1.log" || return 0
    running "$1" || break
    sleep 0.2
  done
  die "$1 did not start: $(tail -n 20 "$home/$1.log")"
}

start_controller() {
  local metadata=__cluster_metadata-0
  prepare controller $((port + 1)) "$(controller_properties)"
  # A broker that was its own controller hands over the record of its topics, and fetches it anew.
  if [ -d "$home/broker/$metadata" ] && [ ! -e "$home/controller/$metadata/quorum-state" ]; then
    rm -rf "${home:?}/controller/$metadata"
    rm -f "$home/broker/$metadata/quorum-state"
    mv "$home/broker/$metadata" "$home/controller/"
  fi
  launch controller
  await controller
}

start() {
  local id node absent=()
  install
  mkdir -p "$home"
  [ -f "$home/cluster-id" ] || head -c 12 /dev/urandom | base64 | tr +/ AB | sed 's/$/AAAAAA/' >"$home/cluster-id"
  for id in $(seq "$brokers"); do running "$(broker_named "$id")" || absent+=("$id"); done
  if [ ${#absent[@]} = 0 ]; then
    say "Kafka is already running on 127.0.0.1:$port"
    return
  fi
  [ -n "$is_disposable" ] || running controller || start_controller
  for id in "${absent[@]}"; do
    node=$(broker_named "$id")
    # A broker that comes back before the controller has missed it can drop the marks that end transactions.
    if [ -d "$home/$node" ] && [ ! -e "$home/$node/.kafka_cleanshutdown" ]; then sleep $((session_seconds + 2)); fi
    prepare "$node" "$(port_of_broker "$id")" "$(broker_properties "$id")"
    launch "$node"
  done
  for id in "${absent[@]}"; do await "$(broker_named "$id")"; done
  say "Kafka $version is running on 127.0.0.1:$port"
}

# Sends a signal to each node in turn, and waits for it to end.
stop() {
  local node
  for node in "${@:2}"; do
    running "$node" || continue
    kill "-$1" "$(cat "$home/$node.pid")"
    while running "$node"; do sleep 0.2; done
    rm "$home/$node.pid"
  done
}

case ${1:-} in
  install) install ;;
  start) start ;;
  stop)
    for id in ${2:-$(seq "$brokers")}; do stop TERM "$(broker_named "$id")"; done
    [ -n "${2:-}" ] || stop TERM controller
    ;;
  kill) stop KILL "$(broker_named "${2:-1}")" ;;
  with)
    shift
    port=${KAFKA_PORT:-19092} brokers=1 is_disposable=1
    while listening "$port" || listening $((port + 1)); do port=$((port + 2)); done
    home=$(mktemp -d)
    trap 'stop KILL broker; rm -rf "$home"' EXIT
    start
    disown
    PORTENT_TEST_BROKERS=127.0.0.1:$port "$@"
    ;;
  *) die "usage: kafka.sh start | stop [N] | kill [N] | with COMMAND... | install" ;;
esac
