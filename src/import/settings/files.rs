//! The files that the new configuration names. They are copies, so Mosquitto can be removed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::import::ImportError;
use crate::import::conf;

#[derive(Default)]
pub(super) struct Files(BTreeMap<String, (Vec<u8>, Option<PathBuf>)>);

impl Files {
    /// Returns the name that it gets: `wanted`, with a number before it if that is taken.
    pub fn add(&mut self, wanted: &str, bytes: Vec<u8>, source: Option<PathBuf>) -> String {
        let (mut name, mut number) = (wanted.to_owned(), 1);
        while self.0.get(&name).is_some_and(|(other, _)| *other != bytes) {
            number += 1;
            name = format!("{number}-{wanted}");
        }
        self.0.insert(name.clone(), (bytes, source));
        name
    }

    pub fn copy(&mut self, wanted: &str, source: PathBuf) -> Result<String, ImportError> {
        Ok(self.add(wanted, conf::read(&source)?, Some(source)))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.0.iter().map(|(name, (bytes, _))| (&**name, &**bytes))
    }

    pub fn name_sources(&self, message: &str, folder: &Path) -> String {
        let mut message = message.to_owned();
        for (name, (_, source)) in self.0.iter().rev() {
            let source = source.as_deref().unwrap_or(name.as_ref()).to_string_lossy();
            message = message.replace(&*folder.join(name).to_string_lossy(), &source);
        }
        message
    }
}
