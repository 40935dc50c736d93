//! Several servers on one log, and a broker that asks who they are.

use std::process::Command;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use serde_json::json;

use crate::kafka_faults::{events, long_history};
use crate::support::broker::Namespace;
use crate::support::client::Client;
use crate::support::cluster::{OwnCluster, free_ports};
use crate::support::command::{Shell, pipe};
use crate::support::events::item;
use crate::support::relay::Relay;
use crate::support::{assert_has, column, eventually};

const WORKSPACES: [&str; 4] = ["a", "b", "c", "d"];

fn journal_partitions(client: &Client) -> usize {
    client
        .text("GET", "/prometheus", "")
        .1
        .lines()
        .filter(|it| it.starts_with("portent_partition_lag") && it.contains(".journal"))
        .count()
}

#[test]
#[ignore = "needs a broker"]
fn any_server_answers_for_any_workspace_by_asking_its_owner_and_alone_once_that_is_gone() {
    let kafka = Namespace::json();
    let shells = [(); 2].map(|()| kafka.shell().with_variable("PORTENT_PEER_TOKEN", "shared"));
    let [(first, url), (second, other_url)] = shells.each_ref().map(Shell::serve);
    let clients = [&url, &other_url].map(|it| Client::new(it));
    eventually("a partition each", || {
        (clients.each_ref().map(journal_partitions) == [1, 1]).then_some(())
    });
    for workspace in WORKSPACES {
        let receipt = clients[0]
            .post(&format!("/api/events?workspace={workspace}"), item(workspace, json!({})));
        assert_eq!(receipt["outputs"][0]["issueId"], workspace);
        assert!(
            clients.iter().all(|it| column(
                &it.items(&format!("/api/issues?workspace={workspace}")),
                "issueId"
            ) == [workspace])
        );
    }
    assert!(
        clients.iter().all(|it| column(&it.items("/api/workspaces"), "workspace") == WORKSPACES)
    );
    assert!(!shells[0].read("serve.log").contains("answering from the local copy"));
    assert_eq!(clients[0].bearing("wrong").text("POST", "/internal/log", "\0").0, 401);
    assert_eq!(clients[0].bearing("shared").text("POST", "/internal/log", "\0").0, 403);

    drop(second);
    assert_eq!(column(&clients[0].items("/api/workspaces"), "workspace"), WORKSPACES);
    assert_has(&shells[0].read("serve.log"), "answering from the local copy");
    assert_eq!(first.terminate(), 0);
}

#[test]
#[ignore = "needs a broker"]
fn a_lost_disk_and_a_copy_that_is_far_behind_both_start_from_a_snapshot() {
    let snapshots = tempfile::tempdir().unwrap();
    let kafka =
        Namespace::new(&format!("snapshot_dir = {:?}\nsnapshot_seconds = 1", snapshots.path()));
    let (owner, behind, empty) = (kafka.shell(), kafka.shell(), kafka.shell());
    behind.ingest(&WORKSPACES.map(|name| item("1", json!({ "workspace": name })))).succeeded();
    let (server, _) = owner.serve();
    owner.ingest(&long_history()).succeeded();
    eventually("a snapshot of it all", || {
        let offsets = pipe(
            Command::new("grep").args(["-r", "--include=offset", ""]).arg(snapshots.path()),
            Vec::new(),
        );
        let mut reached = [0; 6];
        for line in offsets.stdout.lines() {
            let partition: usize =
                line.split("partition-").nth(1)?.split('/').next()?.parse().ok()?;
            reached[partition] = reached[partition].max(line.rsplit(':').next()?.parse().ok()?);
        }
        (reached.iter().sum::<u64>() == 6004).then_some(())
    });
    owner.ingest(&[item("2", json!({}))]).succeeded();
    assert_eq!(server.terminate(), 0);
    for shell in [behind, empty] {
        let (server, _) = shell.serve();
        assert_eq!(events(&shell), 6005);
        assert_has(&shell.read("serve.log"), "journal partition 0 from the snapshot");
        shell.text("replay --verify");
        assert_eq!(server.terminate(), 0);
    }
}

#[test]
#[ignore = "needs a broker"]
fn two_servers_of_one_name_do_not_fight() {
    let kafka = Namespace::json();
    let shells = [(); 2].map(|()| kafka.shell().with_variable("PORTENT_INSTANCE", "twin"));
    let (first, _) = shells[0].serve();
    shells[0].ingest(&[item("1", json!({}))]).succeeded();
    let _second = shells[1].serve();
    assert_eq!(first.status(), 3);
    assert_has(&shells[0].read("serve.log"), "has taken this one's name");
}

#[test]
#[ignore = "needs a broker"]
fn a_server_that_comes_back_between_the_rounds_of_a_rebalance_leaves_no_partition_without_an_owner()
{
    let (kafka, patience) = (Namespace::json(), Duration::from_secs(30));
    let shells = ["old", "new"].map(|it| kafka.shell().with_variable("PORTENT_INSTANCE", it));
    shells[0].text("topology apply");
    // Stands for the old server's last life. It stops polling, so it never asks for the second round.
    let (mut config, group) = (kafka.client(), kafka.topic("processor"));
    config.set("group.id", &group).set("group.instance.id", "old");
    let last_life: BaseConsumer =
        config.set("partition.assignment.strategy", "cooperative-sticky").create().unwrap();
    last_life.subscribe(&[&kafka.topic("journal")]).unwrap();
    eventually("both partitions", || {
        last_life.poll(Duration::from_millis(50));
        (last_life.assignment().unwrap().count() == 2).then_some(())
    });

    let (_new, new_url) = shells[1].serve();
    eventually("the first round", || {
        let listed = last_life.fetch_group_list(Some(&group), patience).ok()?;
        listed
            .groups()
            .iter()
            .any(|it| it.state() == "Stable" && it.members().len() == 2)
            .then_some(())
    });
    let (_old, old_url) = shells[0].serve();
    let clients = [&old_url, &new_url].map(|it| Client::new(it));
    eventually("a partition each", || {
        (clients.each_ref().map(journal_partitions) == [1, 1]).then_some(())
    });
    shells[0].ingest(&WORKSPACES.map(|name| item("1", json!({ "workspace": name })))).succeeded();
    assert_eq!(kafka.await_outputs(4).len(), 4);
}

/// It also meets rust-rdkafka 509, a shutdown that hangs in dropping a consumer.
#[test]
#[ignore = "needs a broker"]
fn tls_with_scram_works_a_wrong_password_is_named_and_a_server_stops_though_the_broker_is_silent() {
    let files = Shell::new();
    let mut openssl = Command::new("openssl");
    let request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=broker -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out ca.pem";
    pipe(openssl.args(request.split(' ')).current_dir(files.path("")), Vec::new()).succeeded();
    files.write("broker.pem", files.read("key.pem") + &files.read("ca.pem"));
    let port = free_ports(1);
    let (relay, keystore) = (Relay::to(port), files.path("broker.pem"));
    let login = "listener.name.l0.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;";
    let properties = format!(
        "ssl.keystore.type=PEM\nssl.keystore.location={}\nsasl.enabled.mechanisms=SCRAM-SHA-512\n{login}",
        keystore.display()
    );
    let _broker = OwnCluster::disposable()
        .listening(1, &[("SASL_SSL", port, relay.port)], &properties)
        .started();

    let mut kafka =
        Namespace::on(format!("127.0.0.1:{}", relay.port), "password_env = 'KAFKA_PASSWORD'");
    kafka.config += &format!(
        "'security.protocol' = 'sasl_ssl'\n'sasl.mechanism' = 'SCRAM-SHA-512'\n'sasl.username' = 'portent'\n'ssl.ca.location' = {:?}\n",
        files.path("ca.pem")
    );
    let (shell, stranger) = (
        kafka.shell().with_variable("KAFKA_PASSWORD", "sesame"),
        kafka.shell().with_variable("KAFKA_PASSWORD", "hunter2"),
    );
    let refused = stranger.spawn("doctor", "doctor.log");
    let (server, url) = shell.serve();
    assert_has(&shell.ingest(&[item("1", json!({}))]).succeeded(), "dispatch-local");
    shell.text("replay --verify");
    assert_eq!(refused.status(), 1);
    assert_has(&stranger.read("doctor.log"), "SASL authentication error");
    assert!(!stranger.read("doctor.log").contains("hunter2"));

    relay.cut(true);
    assert_eq!(Client::new(&url).text("GET", "/ready", "").0, 503);
    assert_eq!(server.terminate(), 0);
}
