//! Three servers on real brokers, under traffic, through one fault after another.
//!
//! Each server is behind relays that can cut it off. After each fault, the committed outputs and the
//! state must equal those of a replay, and each acknowledged input must be in the journal once.
//!
//! `PORTENT_FAULT_BROKERS` is 1 or 3. Three add the faults of a cluster, and the upgrades. With one, a
//! restart in which the broker logs that it dropped a transaction's marks is passed over.
//! `PORTENT_FAULTS` is how many to run, and `PORTENT_FAULT_SEED` chooses them. The seed fixes the
//! faults, their victims and the events; the machine's timing is its own.

mod faults;
mod instance;
mod round;
mod site;
mod traffic;
mod upgrades;

use std::time::Instant;

use fastrand::Rng;
use serde_json::json;

use crate::support::assert_has;
use faults::{BROKERS_FAULT, Fault};
use round::Round;
use site::{Build, SERVERS, Site};

fn setting<T: std::str::FromStr>(name: &str) -> Option<T> {
    std::env::var(name).ok().map(|it| it.parse().ok().expect(name))
}

#[test]
#[ignore = "needs a broker"]
fn every_fault_leaves_the_outputs_and_the_state_of_an_undisturbed_replay() {
    let seed = setting("PORTENT_FAULT_SEED").unwrap_or(1);
    let site = Site::of(setting("PORTENT_FAULT_BROKERS").unwrap_or(1));
    let (mut random, mut done) = (Rng::with_seed(seed), 0);
    // Each round has new topics, which keeps each replay short.
    for nth in 0.. {
        let faults = faults::of_a_round(nth, site.brokers, &mut random);
        let total = setting("PORTENT_FAULTS").unwrap_or(faults.len());
        if done == total {
            break;
        }
        let build = if let Fault::Upgrade { from, .. } = faults[0] { from } else { Build::Current };
        let mut round = Round::new(&site, build);
        round.settle().unwrap();
        for fault in faults.into_iter().take(total - done) {
            let began = Instant::now();
            let suffered = round.suffer(fault, &mut random);
            let (took, inputs) = (began.elapsed(), round.acknowledged.len());
            done += 1;
            println!("{done:>3} {fault:?}: {took:.0?}, {inputs} inputs so far");
            if suffered.as_ref().is_err_and(|it| it == BROKERS_FAULT) {
                println!("  passed over, and the topics are made anew: {BROKERS_FAULT}");
                drop(round);
                round = Round::new(&site, build);
                round.settle().unwrap();
                continue;
            }
            suffered.unwrap_or_else(|failure| {
                panic!("seed {seed}, {fault:?}: {failure}\n{}", round.logs())
            });
        }
        let topics = round.instances[0].shell.rows("topology check");
        assert!(
            site.brokers == 1 || topics.iter().all(|it| it["warnings"] == json!([])),
            "{topics:?}"
        );
        (0..SERVERS).try_for_each(|instance| round.verify(instance)).unwrap();
    }
}

#[test]
#[ignore = "needs a broker"]
fn the_suite_fails_when_the_store_is_written_before_kafka() {
    let site = Site::of(1);
    let mut round = Round::new(&site, Build::Current);
    round.instances.iter_mut().for_each(|it| it.shell.set_variable("PORTENT_STORE_FIRST", "1"));
    round.settle().unwrap();
    let failure = round.suffer(Fault::CrashAt("processor:written"), &mut Rng::with_seed(1));
    assert_has(&failure.unwrap_err(), "would emit outputs twice");
}
