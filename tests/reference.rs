//! Runs the vectors of Harness Engineering's intelligence package through the production code, with
//! `profile = "harness"`. `PORTENT_REFERENCE_DIR` names their folder, which is not part of the project.
//!
//! The code here only sets each case up, and renames what comes back.

#[path = "reference/compare.rs"]
mod compare;
#[path = "reference/history.rs"]
mod history;
#[path = "reference/setup.rs"]
mod setup;
#[path = "reference/triage.rs"]
mod triage;

use std::path::PathBuf;

use serde_json::Value;

fn folder() -> PathBuf {
    std::env::var_os("PORTENT_REFERENCE_DIR").expect("PORTENT_REFERENCE_DIR").into()
}

/// A folder need not have every file.
fn run(file: &str, actual: fn(&Value) -> Value) {
    let path = folder().join(format!("{file}.json"));
    if !path.exists() {
        return println!("{file}: no vectors");
    }
    let cases: Vec<Value> = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let fault = |case: &Value| {
        let ran = std::panic::catch_unwind(|| actual(&case["input"]));
        let difference =
            ran.map_or(Some(" panicked".into()), |it| compare::difference(&it, &case["expected"]));
        difference.map(|difference| format!("{}: {difference}", case["name"]))
    };
    let faults: Vec<_> = cases.iter().filter_map(fault).collect();
    println!("{file}: {} of {} vectors pass", cases.len() - faults.len(), cases.len());
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

macro_rules! vectors {
    ($($module:ident::$file:ident,)*) => {
        mod vectors {
            use super::*;

            $(#[test]
            #[ignore = "needs the reference vectors"]
            fn $file() {
                run(stringify!($file), $module::$file);
            })*

            #[test]
            #[ignore = "needs the reference vectors"]
            fn the_folder_has_vectors_and_none_goes_unrun() {
                let paths = folder().read_dir().unwrap().map(|entry| entry.unwrap().path());
                let is_a_list = |path: &PathBuf| std::fs::read(path).is_ok_and(|it| it.trim_ascii().starts_with(b"["));
                let files: Vec<_> = paths.filter(|it| it.extension().is_some_and(|it| it == "json") && is_a_list(it)).collect();
                assert!(!files.is_empty());
                for file in files {
                    assert!([$(stringify!($file)),*].iter().any(|it| file.file_stem().unwrap() == *it), "{file:?}");
                }
            }
        }
    };
}

vectors! {
    triage::adapters,
    triage::routing,
    triage::cascade,
    triage::sel,
    triage::cml,
    triage::pesl_graph,
    triage::pesl_merge,
    triage::pipeline,
    history::outcomes,
    history::task_type,
    history::effectiveness,
    history::blind_spots,
    history::recommend,
    history::specialization,
    history::weighted_recommend,
    history::profiles,
    history::expertise_level,
    history::decay,
    history::temporal_rate,
}
