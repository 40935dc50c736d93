use serde::{Deserialize, Serialize};

use super::columns::*;
use super::*;

macro_rules! table {
    ($row:ident, $usage:ident, $key:ty) => {
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        struct $row(u8);

        impl Table for $row {
            type Owner = ();
            type Key = $key;
            const INFO: TableInfo = TableInfo::new::<$key>("test", Usage::$usage, 2);
        }
    };
}
table!(Visit, History, (Name, Text, Number));
table!(Alarm, Deadlines, (Time, Text));
table!(Seen, Digests, (Number,));

fn keys(state: &mut Projections, prefix: impl Prefix<(Name, Text, Number)>) -> Vec<String> {
    let found = state.scan::<Visit>(prefix).unwrap().into_iter().map(|it| it.key);
    found.map(|(name, text, number)| format!("{name} {text} {number}")).collect()
}

#[test]
fn a_scan_is_in_the_order_of_names_however_they_were_numbered_and_wherever_a_commit_fell() {
    let (mut cache, mut store) = (Cache::new(0), MemorySource::default());
    for key in [("zoo", "src", 1), ("ant", "src/auth", 2), ("ant", "src", 300), ("ant", "a\0é", 4)]
    {
        store.commit(&mut cache);
        Projections::new(&mut cache, &store, "w").owned_by(()).put(key, Visit(0)).unwrap();
    }
    let state = &mut Projections::new(&mut cache, &store, "w");
    assert_eq!(keys(state, ()), ["ant a\0é 4", "ant src 300", "ant src/auth 2", "zoo src 1"]);
    assert_eq!(keys(state, ("ant", "src")), ["ant src 300"]);
    assert_eq!(keys(state, (Some("zoo"), None::<&str>)), ["zoo src 1"]);
    assert_eq!(keys(state, "an"), [""; 0]);
    assert_eq!(state.first_parts::<Visit>().unwrap(), ["ant", "zoo"]);
    assert_eq!(keys(&mut Projections::new(&mut cache, &store, "other"), ()), [""; 0]);
}

#[test]
fn a_name_that_was_rolled_back_has_no_number() {
    let (mut cache, store) = (Cache::new(0), MemorySource::default());
    cache.set_savepoint();
    Projections::new(&mut cache, &store, "w").owned_by(()).put(("a", "", 0), Visit(1)).unwrap();
    cache.roll_back();
    let state = &mut Projections::new(&mut cache, &store, "w");
    state.owned_by(()).put(("b", "", 0), Visit(2)).unwrap();
    assert_eq!(state.get::<Visit>(("a", "", 0)).unwrap(), None);
}

#[test]
fn the_deadlines_of_all_workspaces_are_in_one_order() {
    let (mut cache, mut store) = (Cache::new(0), MemorySource::default());
    for (workspace, due) in [("a", 30), ("b", 10), ("a", 20), ("c", 21)] {
        let state = &mut Projections::new(&mut cache, &store, workspace);
        state.owned_by(()).put((Timestamp(due), "x"), Alarm(due as u8)).unwrap();
    }
    store.commit(&mut cache);
    let due = across_workspaces(&store, Some(Timestamp(20))).unwrap();
    assert_eq!(due, [("b".into(), Alarm(10)), ("a".into(), Alarm(20))]);
}

#[test]
fn a_digest_that_was_prefetched_as_absent_is_found_once_it_is_written() {
    let (mut cache, mut store) = (Cache::new(0), MemorySource::default());
    prefetch::<Seen>(&mut cache, &store, [("w", 7)].into_iter()).unwrap();
    Projections::new(&mut cache, &store, "w").owned_by(()).put(7, Seen(1)).unwrap();
    for _ in ["before the commit", "after it"] {
        assert_eq!(Projections::new(&mut cache, &store, "w").get(7).unwrap(), Some(Seen(1)));
        store.commit(&mut cache);
    }
}
