//! Writes the manual pages and shell completions from the command line's definition.
//!
//! They are kept in the repository so that a plain `cargo deb` finds them. After a change to the
//! command line, run `cargo run --example generate`.

use std::path::Path;
use std::{fs, io};

use clap_complete::Shell;

fn main() -> io::Result<()> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("packaging/generated");
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    fs::create_dir(&folder)?;
    for shell in [Shell::Bash, Shell::Fish, Shell::Zsh] {
        clap_complete::generate_to(shell, &mut divvy_mqtt::cli::command(), "divvy", &folder)?;
    }
    clap_mangen::generate_to(divvy_mqtt::cli::command(), &folder)
}
