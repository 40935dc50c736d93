//! What Portent stores is its owner's alone.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::support::broker::Namespace;
use crate::support::command::Shell;
use crate::support::disk::walk;
use crate::support::events::item;
use crate::support::eventually;
use crate::support::released::shell_with;

fn open_to_all(path: &Path) {
    fs::set_permissions(path, Permissions::from_mode(0o755)).unwrap();
}

/// What another user could read of `path` and below it.
fn readable(path: &Path) -> Vec<PathBuf> {
    if fs::metadata(path).unwrap().permissions().mode() & 0o077 == 0 {
        return Vec::new();
    }
    let below =
        fs::read_dir(path).into_iter().flatten().flat_map(|it| readable(&it.unwrap().path()));
    below.chain([path.to_owned()]).collect()
}

#[test]
fn a_new_data_directory_an_old_one_and_a_backup_are_private() {
    let (new, old) = (Shell::new(), shell_with("every-type/data"));
    new.ingest(&[item("1", json!({}))]).succeeded();
    walk(&old.path("")).iter().for_each(|it| open_to_all(it));
    old.text("backup named");
    let redirected = fs::File::create(old.path("redirected")).unwrap();
    open_to_all(&old.path("redirected"));
    assert!(old.command("backup -").stdout(redirected).output().unwrap().status.success());
    for path in
        [new.path(".portent"), old.path(".portent"), old.path("named"), old.path("redirected")]
    {
        assert_eq!(readable(&path), [] as [PathBuf; 0]);
    }
}

#[test]
fn a_directory_with_other_files_in_it_stays_open_and_what_portent_keeps_there_does_not() {
    let shell = Shell::new();
    let (shared, notes) = (shell.path(".portent"), shell.path(".portent/notes.txt"));
    fs::create_dir(&shared).and_then(|()| fs::write(&notes, "")).unwrap();
    [&shared, &notes].into_iter().for_each(|it| open_to_all(it));
    shell.ingest(&[item("1", json!({}))]).succeeded();
    let mut open = readable(&shared);
    open.retain(|it| !it.ends_with(".gitignore"));
    assert_eq!(open, [notes, shared]);
}

#[test]
#[ignore = "needs a broker"]
fn a_local_copy_and_its_snapshots_are_private() {
    let snapshots = tempfile::tempdir().unwrap();
    open_to_all(snapshots.path());
    let shell =
        Namespace::new(&format!("snapshot_dir = {:?}\nsnapshot_seconds = 1", snapshots.path()))
            .shell();
    let _server = shell.serve();
    shell.ingest(&[item("1", json!({}))]).succeeded();
    eventually("a snapshot", || {
        walk(snapshots.path()).into_iter().find(|it| it.ends_with("offset"))
    });
    assert_eq!(readable(snapshots.path()), [snapshots.path()]);
    assert_eq!(readable(&shell.path(".portent")), [] as [PathBuf; 0]);
}
