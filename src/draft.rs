//! A new folder, which is hidden until it is whole.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Component, Path, PathBuf};

/// Removes itself unless it is finished. One that a killed command has left is cleared by the next.
pub struct Draft {
    path: PathBuf,
    target: PathBuf,
    /// Tells another command that this one is alive.
    _lock: File,
}

impl Draft {
    /// A `target` that exists has to be empty. It may be a mount point, so the draft is inside it.
    pub fn begin(target: &Path) -> io::Result<Self> {
        let target = std::path::absolute(target)?;
        let name = target.file_name().unwrap_or_default().to_string_lossy();
        let nearest = target.ancestors().find(|path| path.exists()).unwrap_or(&target);
        let path = nearest.join(format!(".{name}.unfinished"));
        if nearest == target {
            for entry in fs::read_dir(&target)? {
                let entry = entry?;
                if entry.path() != path && entry.file_name() != "lost+found" {
                    return Err(io::Error::other("it is not empty"));
                }
            }
        }
        let lock = claim(&path)?;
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

    /// A new file for the owner alone, at most one folder down. `name` may come from a process
    /// with fewer rights than this one.
    pub fn create(&self, name: &str) -> io::Result<File> {
        let folder = match Vec::from_iter(Path::new(name).components())[..] {
            [Component::Normal(_)] => self.path.clone(),
            [Component::Normal(folder), Component::Normal(_)] => self.path.join(folder),
            _ => return Err(io::Error::other(format!("{name:?} is no name for a file in it"))),
        };
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        let file =
            File::options().write(true).create_new(true).mode(0o600).open(self.path.join(name))?;
        File::open(folder)?.sync_all()?;
        Ok(file)
    }

    /// In a folder that exists, the files appear one by one, and `last` after all others.
    pub fn finish(self, last: Option<&str>) -> io::Result<()> {
        let parent = self.target.parent().unwrap_or(&self.target);
        if self.path.parent() != Some(&self.target) {
            File::open(&self.path)?.sync_all()?;
            fs::create_dir_all(parent)?;
            fs::rename(&self.path, &self.target)?;
            return File::open(parent)?.sync_all();
        }
        let names = fs::read_dir(&self.path)?.map(|entry| Ok(entry?.file_name()));
        let mut names: Vec<_> = names.collect::<io::Result<_>>()?;
        names.sort_by_key(|name| name.to_str() == last);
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
        folder.try_lock().map_err(|_| io::Error::other("another command is writing it"))?;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_leads_out_of_the_draft() {
        let folder = tempfile::tempdir().unwrap();
        let draft = Draft::begin(&folder.path().join("new")).unwrap();
        let outside = folder.path().join("outside");
        for name in ["../outside", "a/../../outside", outside.to_str().unwrap(), "", "."] {
            assert!(draft.create(name).is_err(), "{name}");
        }
        draft.create("bridges/hub.json").unwrap();
        drop(draft);
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
    }
}
