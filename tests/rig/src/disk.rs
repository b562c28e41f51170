//! A small file system of a test's own, which it can fill.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use crate::machine::mount_new;

/// It lasts as long as the rig's mount namespace.
pub struct Disk(PathBuf);

impl Disk {
    /// Call `net::isolate` first, or start a rig.
    pub fn mount(path: &Path, mib: u32) -> Self {
        fs::create_dir_all(path).expect("make a folder");
        mount_new("tmpfs", path, &format!("size={mib}m,mode=755"));
        Self(path.to_owned())
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Takes all the space that is free now.
    pub fn fill(&self) {
        let mut ballast = File::options();
        let ballast = ballast.create(true).append(true).open(self.ballast());
        let (mut ballast, block) = (ballast.expect("make a file"), vec![0; 1 << 16]);
        let error = loop {
            if let Err(error) = ballast.write_all(&block) {
                break error;
            }
        };
        assert_eq!(error.kind(), io::ErrorKind::StorageFull);
    }

    pub fn free(&self) {
        fs::remove_file(self.ballast()).expect("the disk was filled");
    }

    fn ballast(&self) -> PathBuf {
        self.0.join("ballast")
    }
}
