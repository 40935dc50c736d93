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
table!(Total, Aggregates, (Name,));
table!(Alarm, Deadlines, (Time, Text));
table!(Seen, Digests, (Number,));

fn keys(state: &mut Projections, prefix: impl Prefix<(Name, Text, Number)>) -> Vec<String> {
    let found = state.scan::<Visit>(prefix).unwrap().into_iter().map(|it| it.key);
    found.map(|(name, text, number)| format!("{name} {text} {number}")).collect()
}

#[test]
fn a_scan_is_in_the_order_of_names_however_they_were_numbered_and_wherever_a_commit_fell() {
    let (mut cache, mut store) = (Cache::default(), MemorySource::default());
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
    let (mut cache, store) = (Cache::default(), MemorySource::default());
    cache.of("w").set_savepoint();
    Projections::new(&mut cache, &store, "w").owned_by(()).put(("a", "", 0), Visit(1)).unwrap();
    cache.of("w").roll_back();
    let state = &mut Projections::new(&mut cache, &store, "w");
    state.owned_by(()).put(("b", "", 0), Visit(2)).unwrap();
    assert_eq!(state.get::<Visit>(("a", "", 0)).unwrap(), None);
}

#[test]
fn the_deadlines_of_all_workspaces_are_in_one_order() {
    let (mut cache, mut store) = (Cache::default(), MemorySource::default());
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
    let (mut cache, mut store) = (Cache::default(), MemorySource::default());
    Projections::new(&mut cache, &store, "w").prefetch::<Seen>([7].into_iter()).unwrap();
    Projections::new(&mut cache, &store, "w").owned_by(()).put(7, Seen(1)).unwrap();
    for _ in ["before the commit", "after it"] {
        assert_eq!(Projections::new(&mut cache, &store, "w").get(7).unwrap(), Some(Seen(1)));
        store.commit(&mut cache);
    }
}

#[test]
fn shrinking_keeps_the_rows_that_were_used_last_in_whichever_workspace() {
    let (mut cache, empty) = (Cache::default(), MemorySource::default());
    let rows = [("a", "old"), ("b", "old"), ("b", "new"), ("a", "new")];
    for (workspace, name) in rows {
        let state = &mut Projections::new(&mut cache, &empty, workspace);
        state.owned_by(()).put(name, Total(1)).unwrap();
    }
    // Nothing reaches the store, so only a row that is still cached can be found.
    cache.write_changes(|_, _| {});
    cache.shrink_to(cache.bytes() / 2);
    let found = rows.map(|(workspace, name)| {
        Projections::new(&mut cache, &empty, workspace).get::<Total>(name).unwrap().is_some()
    });
    assert_eq!(found, [false, false, true, true]);
}

#[test]
fn a_scan_from_any_row_sees_random_changes_as_a_map_would() {
    let (mut cache, mut store) = (Cache::default(), MemorySource::default());
    let (mut random, mut model) = (fastrand::Rng::with_seed(1), std::collections::BTreeMap::new());
    for _ in 0..5000 {
        if random.u8(..20) == 0 {
            store.commit(&mut cache);
        }
        let state = &mut Projections::new(&mut cache, &store, "w");
        let (number, row) = (random.u64(..30), random.bool().then(|| Visit(random.u8(..))));
        let is_new = model.remove(&number).is_none();
        model.extend(row.iter().map(|it| (number, it.0)));
        match row {
            Some(row) if is_new => state.owned_by(()).insert(("a", "", number), row).unwrap(),
            row => state.owned_by(()).set(("a", "", number), row).unwrap(),
        }
        if random.bool() {
            continue;
        }
        let (start, limit) = (random.u64(..30), random.usize(1..6));
        let mut scan = |direction| {
            let found = state.scan_from::<Visit>("a", Some(("a", "", start)), direction, limit);
            Vec::from_iter(found.unwrap().into_iter().map(|it| (it.key.2, it.row.0)))
        };
        let pair = |(&number, &value): (&u64, &u8)| (number, value);
        assert_eq!(
            scan(Direction::Forward),
            Vec::from_iter(model.range(start + 1..).take(limit).map(pair))
        );
        assert_eq!(
            scan(Direction::Backward),
            Vec::from_iter(model.range(..start).rev().take(limit).map(pair))
        );
    }
}
