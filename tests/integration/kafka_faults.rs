//! Whatever happens to a server, consumers get each output once.

use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::{Offset, TopicPartitionList};
use serde_json::json;

use crate::support::assert_has;
use crate::support::broker::{Namespace, OwnBroker, embedded_outputs};
use crate::support::events::{item, mixed_history};

const WORKSPACES: [&str; 4] = ["a", "b", "c", "d"];

#[test]
#[ignore = "needs a broker"]
fn kill_9_and_a_lost_disk_neither_lose_nor_repeat_an_output() {
    let events = mixed_history(4, 12_000, &WORKSPACES);
    let (kafka, expected) = (Namespace::json(), embedded_outputs(&events));
    let shell = kafka.shell();
    shell.text("topology apply");
    for (round, third) in events.chunks(4000).enumerate() {
        let (server, _) = shell.serve();
        let emitted = kafka.await_outputs(0).len();
        third.chunks(1000).for_each(|batch| kafka.produce("events", batch));
        kafka.await_outputs(emitted + 1);
        drop(server);
        if round == 1 {
            std::fs::remove_dir_all(shell.path(".portent")).unwrap();
        }
    }
    let (_server, _) = shell.serve();
    assert!(kafka.await_outputs(expected.len()) == expected);
    shell.text("replay --verify");
}

#[test]
#[ignore = "needs a broker"]
fn a_second_server_shares_the_work_and_takes_it_over() {
    let events = mixed_history(6, 6000, &WORKSPACES);
    let (kafka, expected) = (Namespace::json(), embedded_outputs(&events));
    let (one, other) = (kafka.shell(), kafka.shell());
    let (first, _) = one.serve();
    kafka.produce("events", &events[..2000]);
    let (_second, _) = other.serve();
    events[2000..4000].chunks(100).for_each(|batch| kafka.produce("events", batch));
    assert_eq!(first.terminate(), 0);
    kafka.produce("events", &events[4000..]);
    assert!(kafka.await_outputs(expected.len()) == expected);
    for shell in [one, other] {
        shell.text("replay --verify");
    }
}

#[test]
#[ignore = "needs a broker"]
fn rewinding_the_group_stops_a_store_that_is_ahead_and_replay_sees_the_repeats() {
    let kafka = Namespace::json();
    let shell = kafka.shell();
    shell.ingest(&[item("1", json!({}))]).succeeded();

    let mut config = rdkafka::ClientConfig::new();
    config
        .set("bootstrap.servers", &kafka.brokers)
        .set("group.id", format!("{}.processor", kafka.prefix));
    let mut start = TopicPartitionList::new();
    start.add_partition_range(&format!("{}.journal", kafka.prefix), 0, 1);
    start.set_all_offsets(Offset::Offset(0)).unwrap();
    config.create::<BaseConsumer>().unwrap().commit(&start, CommitMode::Sync).unwrap();

    assert_eq!(shell.spawn("serve --listen 127.0.0.1:0", "serve.log").status(), 3);
    assert_has(&shell.read("serve.log"), "would emit outputs twice");

    let empty = kafka.shell();
    empty.ingest(&[item("2", json!({}))]).succeeded();
    let verified = empty.run("replay --verify");
    assert_eq!(verified.status, 1);
    assert_has(&verified.stdout, "on the topics, an output of journal");
}

#[test]
#[ignore = "needs a broker"]
fn a_server_goes_on_after_the_broker_restarts() {
    let events = mixed_history(8, 4000, &WORKSPACES);
    let broker = OwnBroker::start();
    let kafka = Namespace::on(broker.address(), "output_format = 'json'");
    let (shell, expected) = (kafka.shell(), embedded_outputs(&events));
    let (server, _) = shell.serve();
    kafka.produce("events", &events[..2000]);
    kafka.await_outputs(1);
    broker.restart();
    kafka.produce("events", &events[2000..]);
    assert!(kafka.await_outputs(expected.len()) == expected);
    assert_eq!(server.terminate(), 0);
}
