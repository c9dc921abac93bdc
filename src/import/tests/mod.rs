mod database;
mod settings;

use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;

use super::{CONFIG_FILE, Report, Request, from_mosquitto};
use crate::config::{Config, Overrides};

/// A folder with Mosquitto's files.
struct Site(TempDir);

impl Site {
    fn new(conf: &str) -> Self {
        let site = Self(tempfile::tempdir().unwrap());
        site.write("mosquitto.conf", conf);
        site.write("passwd", "# No one yet\n");
        site.write("acl", "user bob\ntopic state/#\n");
        site.write("other", "# Another file\n");
        let server = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
        site.write("cert.pem", server.cert.pem());
        site.write("key.pem", server.signing_key.serialize_pem());
        site
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    /// Checks that a failure leaves nothing behind.
    fn import_with(&self, accepts_gaps: bool) -> Result<(Config, Report), String> {
        let listing = || fs::read_dir(self.0.path()).unwrap().count();
        let (conf, to, before) = (self.path("mosquitto.conf"), self.path("new"), listing());
        let request = Request { conf: &conf, to: &to, root: Some(self.0.path()), accepts_gaps };
        let report = from_mosquitto(&request, &mut |_, _, _| {}).map_err(|error| {
            assert_eq!(listing(), before);
            error.to_string()
        })?;
        Ok((Config::load(Some(&to.join(CONFIG_FILE)), &Overrides::default()).unwrap(), report))
    }

    fn import(&self) -> Result<(Config, Report), String> {
        self.import_with(false)
    }
}

/// The lines under a heading of the report.
fn section(report: &Report, heading: &str) -> String {
    let sections = report.sections().into_iter();
    sections.filter(|it| it.0 == heading).flat_map(|it| it.1).collect::<Vec<_>>().join("\n")
}
