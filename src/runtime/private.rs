//! Files that only their owner can read. They hold the text of issues.

use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

use tempfile::TempDir;

const OWNER_ONLY: u32 = 0o700;
const GROUP_AND_OTHERS: u32 = 0o077;
/// Marks a directory that is meant to be shared, such as `/tmp`.
const STICKY: u32 = 0o1000;

/// Creates a directory, and any that are missing above it.
pub fn create_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(OWNER_ONLY).create(path)
}

pub fn temporary_dir() -> io::Result<TempDir> {
    let permissions = Permissions::from_mode(OWNER_ONLY);
    tempfile::Builder::new().prefix("portent-").permissions(permissions).tempdir()
}

/// Takes away the rights of everyone but the owner, if this user may. It may not for a volume that
/// another user mounted, and then what is made inside is private all the same.
pub fn restrict(path: &Path) {
    let mode = fs::metadata(path).map_or(0, |it| it.permissions().mode());
    if mode & GROUP_AND_OTHERS != 0 && mode & STICKY == 0 {
        let _ = fs::set_permissions(path, Permissions::from_mode(mode & !GROUP_AND_OTHERS));
    }
}
