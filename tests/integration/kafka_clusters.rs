//! Clusters as people run them: the quick start's, a replicated one, and a managed service.

use std::process::Command;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use portent::events::Timestamp;
use rdkafka::admin::{AdminClient, AdminOptions, AlterConfig, ResourceSpecifier};
use serde_json::json;

use crate::support::broker::{Namespace, block_on};
use crate::support::cluster::{OwnCluster, free_ports};
use crate::support::command::pipe;
use crate::support::events::item;
use crate::support::mock::{Mock, ok};
use crate::support::{assert_has, column, eventually};

#[test]
#[ignore = "needs a broker"]
fn the_topics_of_a_broker_that_was_its_own_controller_outlast_the_split() {
    let mut cluster = OwnCluster::disposable().started();
    let kafka = Namespace::on(cluster.address(), "");
    kafka.shell().ingest(&[item("1", json!({}))]).succeeded();
    cluster.script("stop");
    cluster.variables.retain(|it| it.0 != "KAFKA_DISPOSABLE");
    cluster.script("start");
    assert!(cluster.has_a_controller_apart());
    kafka.shell().ingest(&[item("2", json!({}))]).succeeded();
    assert_eq!(column(&kafka.shell().rows("outputs"), "issueId"), ["1", "2"]);
}

#[test]
#[ignore = "needs a broker"]
fn three_brokers_give_three_replicas_and_any_topic_with_less_is_named() {
    let cluster = OwnCluster::of(3).started();
    let [kafka, frail] =
        ["", "replication_factor = 1"].map(|keys| Namespace::on(cluster.address(), keys));
    let (shell, frail) = (kafka.shell(), frail.shell());
    shell.text("topology apply");
    assert_eq!(shell.run("topology check").stderr, "");
    assert_has(&frail.run("topology apply").stderr, "every topic has 1 replica");
    assert_has(&frail.rows("topology check")[0]["warnings"].to_string(), "give it 3");

    let (admin, topic): (AdminClient<_>, _) =
        (kafka.client().create().unwrap(), kafka.topic("positions"));
    let change = AlterConfig::new(ResourceSpecifier::Topic(&topic))
        .set("cleanup.policy", "compact")
        .set("min.insync.replicas", "1");
    block_on(admin.alter_configs(&[change], &AdminOptions::new())).unwrap();
    let warning = format!("{topic} has min.insync.replicas=1");
    eventually("the doctor's warning", || {
        let checks = shell.rows("doctor");
        column(&checks, "detail").iter().any(|it| it.starts_with(&warning)).then_some(())
    });

    shell.ingest(&[item("1", json!({}))]).succeeded();
    cluster.script("stop 2");
    shell.ingest(&[item("2", json!({}))]).succeeded();
    assert_eq!(column(&shell.rows("outputs"), "issueId"), ["1", "2"]);
}

/// A mock of an identity provider. Its tokens have no signature, which a broker takes by default.
fn identity_provider() -> Mock {
    Mock::start(|_| {
        let now = Timestamp::now().0 / 1_000_000;
        let [header, claims] = [
            json!({ "alg": "none" }),
            json!({ "sub": "portent", "iat": now - 60, "exp": now + 3600 }),
        ]
        .map(|it| BASE64_URL_SAFE_NO_PAD.encode(it.to_string()));
        ok(json!({ "access_token": format!("{header}.{claims}."), "token_type": "Bearer" }))
    })
}

#[test]
#[ignore = "needs a broker"]
fn a_managed_service_with_oidc_and_small_messages_takes_the_largest_records() {
    let mut build = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/peer.sh"));
    let class_path = pipe(build.arg("examples"), Vec::new()).succeeded();
    let (port, provider) = (free_ports(1), identity_provider());
    let properties = "create.topic.policy.class.name=ManagedPolicy\nsasl.enabled.mechanisms=OAUTHBEARER\n\
        listener.name.l0.oauthbearer.sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule \
        required unsecuredLoginStringClaim_sub=\"broker\";";
    let cluster = OwnCluster::disposable()
        .with("KAFKA_PLUGINS", class_path.split(':').next().unwrap())
        .listening(1, &[("SASL_PLAINTEXT", port, port)], properties)
        .started();
    let mut kafka =
        Namespace::on(cluster.address(), "password_env = 'SECRET'\noutput_format = 'json'");
    kafka.config += &format!(
        "'security.protocol' = 'sasl_plaintext'\n'sasl.mechanism' = 'OAUTHBEARER'\n'sasl.oauthbearer.method' = 'oidc'\n\
         'sasl.oauthbearer.client.id' = 'portent'\n'sasl.oauthbearer.token.endpoint.url' = '{}/token'\n",
        provider.url
    );
    let shell = (kafka.shell().with_variable("SECRET", "sesame"))
        .with_variable("PORTENT_BROKERS", &format!("127.0.0.1:{port}"));
    let _server = shell.serve();
    let login = format!("Basic {}", BASE64_STANDARD.encode("portent:sesame"));
    assert_eq!(provider.calls()[0].headers["authorization"], login);

    // Random text, since a broker's limit is on compressed bytes.
    let mut random = fastrand::Rng::with_seed(1);
    let mut text = |length| String::from_iter((0..length).map(|_| random.lowercase()));
    let files = Vec::from_iter((0..4100).map(|_| text(1000) + ".rs"));
    let garbage = Vec::from_iter(text(4 << 20).bytes().map(|it| if it < b'n' { b'"' } else { it }));
    kafka.produce_bytes("events", item("1", json!({ "files": files })).to_string().as_bytes());
    kafka.produce_bytes("events", &garbage);
    eventually("the letter", || kafka.consume("dead-letters").pop());
    eventually("the assessment", || kafka.consume("assessments").pop());
    assert_eq!(shell.rows("dead-letters")[0]["truncated"], false);
}
