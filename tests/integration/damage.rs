//! Damage to a data directory ends in all of it being there, or in a refusal that names the loss.
//!
//! `PORTENT_DAMAGE_SEED` chooses other places to damage.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use serde_json::json;

use crate::support::client::Client;
use crate::support::command::Shell;
use crate::support::disk::{SmallDisk, copy_directory, walk};
use crate::support::events::{finding, item, metric, mixed_history, outcome};
use crate::support::released::shell_with;
use crate::support::{assert_has, eventually, json_lines};

#[derive(Clone, Copy, Debug)]
enum Damage {
    FlipABit,
    ZeroABlock,
    CutShort,
    Empty,
    Delete,
}

impl Damage {
    const ALL: [Self; 5] =
        [Self::FlipABit, Self::ZeroABlock, Self::CutShort, Self::Empty, Self::Delete];

    fn inflict(self, path: &Path, random: &mut Rng) {
        let mut bytes = fs::read(path).unwrap_or_default();
        let place = random.usize(..bytes.len().max(1));
        match self {
            Self::Delete => {
                return fs::remove_file(path).or_else(|_| fs::remove_dir_all(path)).unwrap();
            }
            Self::FlipABit => bytes[place] ^= 1 << random.u8(..8),
            Self::ZeroABlock => bytes.iter_mut().skip(place).take(512).for_each(|it| *it = 0),
            Self::CutShort => bytes.truncate(place),
            Self::Empty => bytes.clear(),
        }
        fs::write(path, bytes).unwrap();
    }
}

const READINGS: [&str; 4] = ["log", "outputs", "dead-letters", "issues"];

/// A log with tables, whose server was killed with more in its write-ahead log; and its readings.
fn killed() -> (Shell, [String; 4]) {
    let (shell, mut events) = (Shell::new(), mixed_history(5, 240, &["default"]));
    [10, 200].into_iter().for_each(|place| events.insert(place, json!({ "type": "nonsense" })));
    events[..160].chunks(80).for_each(|batch| drop(shell.ingest(batch)));
    let (_server, url) = shell.serve();
    for batch in events[160..].chunks(4) {
        Client::new(&url).text("POST", "/api/events", &json_lines(batch));
    }
    let readings = READINGS.map(|it| shell.text(&format!("{it} --json")));
    (shell, readings)
}

/// One file of each kind in each folder, and each folder. A table may be of any family.
fn victims(directory: &Path, random: &mut Rng) -> Vec<PathBuf> {
    let mut kinds = BTreeMap::<_, Vec<_>>::new();
    for path in walk(directory).into_iter().filter(|it| fs::metadata(it).unwrap().len() > 0) {
        let kind = path.to_string_lossy().replace(|it: char| it.is_ascii_digit(), "");
        kinds.entry(kind).or_default().push(path.strip_prefix(directory).unwrap().to_owned());
    }
    kinds.retain(|kind, _| !kind.contains("/LOG"));
    let some = |mut paths: Vec<PathBuf>| {
        random.shuffle(&mut paths);
        paths.truncate(3);
        paths
    };
    kinds.into_values().flat_map(some).collect()
}

fn files_of_the_record(shell: &Shell) -> Vec<(PathBuf, Vec<u8>)> {
    walk(&shell.path(".portent/store"))
        .into_iter()
        .map(|it| (it.clone(), fs::read(it).unwrap()))
        .collect()
}

/// Gives how it ended.
fn assert_all_there_or_refused(shell: &Shell, readings: &[String; 4]) -> &'static str {
    let is_all_there = || READINGS.map(|it| shell.text(&format!("{it} --json"))) == *readings;
    let before = files_of_the_record(shell);
    let doctor = shell.run("doctor --json");
    if doctor.status == 0 {
        assert!(is_all_there());
        shell.ingest(&[item("next", json!({}))]).succeeded();
        shell.text("replay --verify");
        return "all there";
    }
    let refused = shell.ingest(&[item("next", json!({}))]);
    assert_eq!(refused.status, 3, "{}", doctor.stdout);
    assert_has(&refused.stderr, "is damaged: ");
    assert!(files_of_the_record(shell) == before);

    let ending = match shell.run("repair") {
        ran if ran.status == 0 => {
            assert!(is_all_there());
            "repaired"
        }
        ran => {
            assert_has(&ran.stderr, "The record cannot be made whole: ");
            assert!(files_of_the_record(shell) == before);
            let left = shell.rows("repair --accept-loss")[0]["events"].clone();
            let log = shell.text("log --json");
            let kept = Vec::from_iter(log.lines().filter(|it| !it.contains(r#""type":"upgrade""#)));
            assert!(left == kept.len() && kept.iter().all(|it| readings[0].contains(it)));
            "a loss"
        }
    };
    shell.ingest(&[item("next", json!({}))]).succeeded();
    shell.text("replay --verify");
    ending
}

#[test]
fn damage_to_any_file_leaves_everything_there_or_is_named() {
    let seed = std::env::var("PORTENT_DAMAGE_SEED").map_or(1, |it| it.parse().unwrap());
    let ((whole, readings), mut random) = (killed(), Rng::with_seed(seed));
    let mut endings = BTreeMap::<_, u32>::new();
    for victim in victims(&whole.path(".portent"), &mut random) {
        let is_a_folder = whole.path(".portent").join(&victim).is_dir();
        for damage in
            Damage::ALL.into_iter().filter(|it| !is_a_folder || matches!(it, Damage::Delete))
        {
            let shell = Shell::with_programs();
            copy_directory(&whole.path(".portent"), &shell.path(".portent"));
            damage.inflict(&shell.path(".portent").join(&victim), &mut random);
            print!("seed {seed}, {damage:?} {}: ", victim.display());
            let ending = assert_all_there_or_refused(&shell, &readings);
            println!("{ending}");
            assert!(ending == "all there" || !victim.starts_with("projections"));
            *endings.entry(ending).or_default() += 1;
        }
    }
    assert_eq!(endings.len(), 3, "{endings:?}");
}

fn write_ahead_log(shell: &Shell) -> PathBuf {
    let logs = walk(&shell.path(".portent/store"))
        .into_iter()
        .filter(|it| it.extension().is_some_and(|it| it == "log"));
    logs.max_by_key(|it| fs::metadata(it).unwrap().len()).unwrap()
}

#[test]
fn a_refusal_counts_what_is_missing_and_only_an_unacknowledged_tail_is_dropped() {
    let shell = Shell::new();
    let (server, url) = shell.serve();
    let mut ends = Vec::new();
    for nth in 0..10 {
        Client::new(&url)
            .post("/api/events", outcome(&nth.to_string(), "small", "success", json!({})));
        ends.push((
            fs::metadata(write_ahead_log(&shell)).unwrap().len(),
            shell.read(".portent/acknowledged"),
        ));
    }
    drop(server);
    let log = fs::File::options().write(true).open(write_ahead_log(&shell)).unwrap();
    log.set_len(ends[6].0 + 20).unwrap();
    assert_has(&shell.run("personas").stderr, "it lacks 3 of its 10 acknowledged events");

    // As if the crash had come while the eighth was being written.
    shell.write(".portent/acknowledged", &ends[6].1);
    assert_eq!(shell.rows("personas")[0]["successes"], 7);
}

#[test]
fn a_write_ahead_log_of_format_1_that_is_damaged_or_gone_is_refused() {
    for damage in [Damage::FlipABit, Damage::Delete] {
        let shell = shell_with("every-type/data");
        damage.inflict(&write_ahead_log(&shell), &mut Rng::with_seed(1));
        assert_has(&shell.run("status").stderr, "is damaged: ");
        shell.text("repair --accept-loss");
        assert_eq!(shell.rows("status").len(), 4);
        shell.text("replay --verify");
    }
}

#[test]
fn a_store_of_format_1_that_lost_only_its_manifest_is_repaired_whole() {
    let [whole, shell] = [(); 2].map(|()| shell_with("every-type/data"));
    fs::remove_file(shell.path(".portent/store/CURRENT")).unwrap();
    shell.text("repair");
    assert_eq!(shell.text("outputs --json"), whole.text("outputs --json"));
    assert_eq!(shell.text("status --json"), whole.text("status --json"));
}

#[test]
fn projections_with_no_record_show_that_it_was_lost() {
    let shell = Shell::new();
    shell.ingest(&[item("1", json!({}))]);
    for name in ["store", "acknowledged", "manifest.json"] {
        Damage::Delete.inflict(&shell.path(&format!(".portent/{name}")), &mut Rng::new());
    }
    assert_has(&shell.ingest(&[item("2", json!({}))]).stderr, "is gone");
}

#[test]
fn a_log_that_is_half_restored_takes_nothing_but_the_rest_of_its_backup() {
    let shell = Shell::new();
    shell.ingest(&[item("1", json!({}))]);
    shell.text("backup whole");
    shell.write(".portent/restoring", "true");
    assert_has(&shell.ingest(&[item("2", json!({}))]).stderr, "run the same `portent restore`");
    shell.text("restore whole");
    assert_eq!(shell.rows("issues").len(), 1);
}

#[test]
fn a_server_is_not_ready_while_its_disk_is_full_and_recovers_when_there_is_room() {
    let shell = Shell::new();
    let Some(disk) = SmallDisk::mount(shell.path(".portent"), 48) else {
        return println!("passed over: no right to mount a small disk");
    };
    let (server, url) = shell.serve();
    let client = Client::new(&url);
    let post = |event: serde_json::Value| client.text("POST", "/api/events", &event.to_string()).0;
    let mut random = Rng::with_seed(1);
    let mut large = |nth: u32| {
        let description =
            String::from_iter(std::iter::repeat_with(|| random.alphabetic()).take(1 << 20));
        finding(&nth.to_string(), "low", json!({ "description": description }))
    };
    disk.fill(0);
    let taken = (0..).find(|&nth| post(large(nth)) != 200).unwrap();
    assert_eq!([post(metric(1.0)), client.text("GET", "/ready", "").0], [503, 503]);
    assert_has(&client.text("GET", "/prometheus", "").1, "portent_ready 0");
    assert_eq!(shell.rows("log").len(), taken as usize);

    disk.make_room();
    eventually("readiness", || (client.text("GET", "/ready", "").0 == 200).then_some(()));
    assert_eq!(post(metric(1.0)), 200);
    drop(server);
    assert_eq!(shell.rows("status")[0]["events"], taken + 1);
    shell.text("replay --verify");
}
