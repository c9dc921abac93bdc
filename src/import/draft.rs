//! The new folder, which is hidden until it is whole.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::{CONFIG_FILE, ImportError};

/// Removes itself unless it is finished. One that a killed import has left is cleared by the next.
pub(super) struct Draft {
    path: PathBuf,
    target: PathBuf,
    /// Tells another import that this one is alive.
    _lock: File,
}

impl Draft {
    /// A `target` that exists has to be empty. It may be a mount point, so the draft is inside it.
    pub fn begin(target: &Path) -> Result<Self, ImportError> {
        let refuse = |cause: &dyn ToString| {
            ImportError::Refused(format!(
                "cannot import to {}: {}",
                target.display(),
                cause.to_string()
            ))
        };
        let target = std::path::absolute(target).map_err(|cause| refuse(&cause))?;
        let name = target.file_name().unwrap_or_default().to_string_lossy();
        let nearest = target.ancestors().find(|path| path.exists()).unwrap_or(&target);
        let path = nearest.join(format!(".{name}.importing"));
        if nearest == target {
            for entry in fs::read_dir(&target).map_err(|cause| refuse(&cause))? {
                let entry = entry.map_err(|cause| refuse(&cause))?;
                if entry.path() != path && entry.file_name() != "lost+found" {
                    return Err(refuse(&"it is not empty"));
                }
            }
        }
        let lock = claim(&path).map_err(|cause| refuse(&cause))?;
        Ok(Self { path, target, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Only the owner may read it, since it may be a key or a password.
    pub fn write(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        let mut options = File::options();
        let mut file = options
            .write(true)
            .create(true)
            .truncate(true)
            .mode(0o600)
            .open(self.path.join(name))?;
        file.write_all(bytes)?;
        file.sync_all()
    }

    pub fn finish(self) -> io::Result<()> {
        let parent = self.target.parent().unwrap_or(&self.target);
        if self.path.parent() != Some(&self.target) {
            File::open(&self.path)?.sync_all()?;
            fs::create_dir_all(parent)?;
            fs::rename(&self.path, &self.target)?;
            return File::open(parent)?.sync_all();
        }
        let names = fs::read_dir(&self.path)?.map(|entry| Ok(entry?.file_name()));
        let mut names: Vec<_> = names.collect::<io::Result<_>>()?;
        // Nothing starts from the folder before its configuration is there.
        names.sort_by_key(|name| name == CONFIG_FILE);
        for name in names {
            fs::rename(self.path.join(&name), self.target.join(name))?;
        }
        File::open(&self.target)?.sync_all()
    }
}

/// Makes an empty folder that is this process's alone.
fn claim(path: &Path) -> io::Result<File> {
    let lock = || {
        let folder = File::open(path)?;
        folder.try_lock().map_err(|_| io::Error::other("another import is under way"))?;
        Ok(folder)
    };
    if path.symlink_metadata().is_ok() {
        lock().and_then(|_held| fs::remove_dir_all(path))?;
    }
    DirBuilder::new().mode(0o700).create(path)?;
    lock()
}

impl Drop for Draft {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(&self.path);
    }
}
