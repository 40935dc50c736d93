//! A small file system that a test can fill.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

pub struct SmallDisk(PathBuf);

impl SmallDisk {
    /// Creates the directory. `None` without the right to mount a tmpfs there.
    pub fn mount(path: PathBuf, mib: u32) -> Option<Self> {
        fs::create_dir(&path).unwrap();
        let size = format!("size={mib}m");
        let mounted =
            Command::new("mount").args(["-t", "tmpfs", "-o", &size, "portent"]).arg(&path).output();
        mounted.is_ok_and(|it| it.status.success()).then(|| Self(path))
    }

    /// Takes all of the room but some bytes.
    pub fn fill(&self, spared: u64) {
        let mut ballast =
            fs::File::options().create(true).append(true).open(self.0.join("ballast")).unwrap();
        std::io::copy(&mut std::io::repeat(0), &mut ballast).unwrap_err();
        ballast.set_len(ballast.metadata().unwrap().len().saturating_sub(spared)).unwrap();
    }

    pub fn make_room(&self) {
        fs::remove_file(self.0.join("ballast")).unwrap();
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("-l").arg(&self.0).output();
    }
}

/// Copies what is in one directory to another, which may exist.
pub fn copy_directory(from: &Path, to: &Path) {
    assert!(Command::new("cp").arg("-R").arg(from.join(".")).arg(to).status().unwrap().success());
}

/// Every file and folder below a directory, in order.
pub fn walk(directory: &Path) -> Vec<PathBuf> {
    let mut paths =
        Vec::from_iter(fs::read_dir(directory).into_iter().flatten().map(|it| it.unwrap().path()));
    paths.sort();
    paths.into_iter().flat_map(|path| [vec![path.clone()], walk(&path)].concat()).collect()
}
