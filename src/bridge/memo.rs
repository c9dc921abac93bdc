//! What a bridge remembers from one run to the next, in `bridges/NAME.json` of the data folder.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

const FOLDER: &str = "bridges";

pub(super) struct Memo {
    file: PathBuf,
    notes: Notes,
    is_saved: bool,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Notes {
    /// For a bridge that is given none. Host names are neither unique nor lasting enough.
    pub client_id: String,
    /// The outgoing filters whose earlier retained messages have been queued.
    pub queued_filters: BTreeSet<String>,
    /// What the remote session may be subscribed to.
    pub subscriptions: BTreeSet<String>,
}

impl Memo {
    /// The bridges that have ever run here.
    pub fn names(data_dir: &Path) -> Vec<String> {
        let files = fs::read_dir(data_dir.join(FOLDER)).into_iter().flatten().flatten();
        let name =
            |file: fs::DirEntry| Some(file.file_name().to_str()?.strip_suffix(".json")?.into());
        files.filter_map(name).collect()
    }

    /// The path within the data folder and the bytes of each.
    pub fn read_all(data_dir: &Path) -> io::Result<Vec<(String, Vec<u8>)>> {
        let files = Self::names(data_dir).into_iter().map(|name| format!("{FOLDER}/{name}.json"));
        files.map(|file| fs::read(data_dir.join(&file)).map(|bytes| (file, bytes))).collect()
    }

    pub fn load(data_dir: &Path, name: &str) -> Self {
        let file = data_dir.join(FOLDER).join(format!("{name}.json"));
        let saved = fs::read(&file).and_then(|text| Ok(serde_json::from_slice(&text)?));
        let is_saved = saved.is_ok();
        let notes = saved.unwrap_or_else(|error| {
            if error.kind() != io::ErrorKind::NotFound {
                tracing::warn!(file = %file.display(), %error, "a bridge starts afresh");
            }
            let client_id = format!("divvy-{name}-{:012x}", fastrand::u64(..1 << 48));
            Notes { client_id, ..Notes::default() }
        });
        Self { file, notes, is_saved }
    }

    pub fn notes(&self) -> &Notes {
        &self.notes
    }

    /// A disk that fails does not stop the link, which may be the only way to empty it.
    pub fn change(&mut self, change: impl FnOnce(&mut Notes)) {
        let before = self.notes.clone();
        change(&mut self.notes);
        if !self.is_saved || self.notes != before {
            let file = self.file.display();
            let saved =
                self.save().inspect_err(|error| tracing::error!(%file, %error, "cannot write"));
            self.is_saved = saved.is_ok();
        }
    }

    /// The rest stays, so that a bridge that comes back finds its remote session.
    pub fn forget_queued_filters(&mut self) {
        self.change(|notes| notes.queued_filters.clear());
    }

    fn save(&self) -> io::Result<()> {
        let (folder, draft) = (self.file.with_file_name(""), self.file.with_extension("new"));
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        let mut file =
            File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
        file.write_all(&serde_json::to_vec_pretty(&self.notes)?)?;
        file.sync_all()?;
        fs::rename(draft, &self.file)?;
        File::open(folder)?.sync_all()
    }
}
