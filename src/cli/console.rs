//! Answers for people or for scripts, and the question before something is deleted.

use std::io::{self, ErrorKind, IsTerminal, Write};

use serde::Serialize;

use super::Outcome;
use super::table::{Column, table};
use super::text::{is_deceptive, printable};

#[derive(clap::Args)]
pub struct Console {
    /// Print JSON.
    #[arg(long, global = true)]
    pub json: bool,
}

impl Console {
    /// Prints JSON, or the text from `for_people`, which must escape what came from clients.
    pub fn show<T: Serialize>(&self, value: &T, for_people: impl FnOnce(&T) -> String) -> Outcome {
        let text = if self.json {
            escape_json(serde_json::to_string_pretty(value)?)
        } else {
            for_people(value)
        };
        write((text + "\n").as_bytes())
    }

    /// Tells what a change did.
    pub fn report<T: Serialize>(&self, value: &T, sentence: &str) -> Outcome {
        self.show(value, |_| printable(sentence))
    }

    pub fn list<T: Serialize>(&self, items: &[T], columns: &[Column<T>], if_none: &str) -> Outcome {
        self.show(&items, |_| if items.is_empty() { if_none.into() } else { table(columns, items) })
    }
}

pub fn write(bytes: &[u8]) -> Outcome {
    Ok(write_if_read(bytes).map(drop)?)
}

/// False if the reader, such as `head`, has seen enough.
pub fn write_if_read(bytes: &[u8]) -> io::Result<bool> {
    let mut output = io::stdout().lock();
    match output.write_all(bytes).and_then(|()| output.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
        other => other.map(|()| true),
    }
}

/// JSON only has to escape the ASCII controls. This escapes the rest, and means the same.
pub fn escape_json(json: String) -> String {
    let needs_escape = |character| character != '\n' && is_deceptive(character);
    if !json.contains(needs_escape) {
        return json;
    }
    let mut escaped = String::new();
    for character in json.chars() {
        match needs_escape(character) {
            true => escaped += &format!("\\u{:04x}", u32::from(character)),
            false => escaped.push(character),
        }
    }
    escaped
}

#[derive(clap::Args)]
pub struct Consent {
    /// Do not ask first.
    #[arg(short, long)]
    yes: bool,
}

impl Consent {
    /// Fails unless the operator agrees that the command should `deed`.
    pub fn obtain(&self, deed: &str) -> Outcome {
        let deed = printable(deed);
        if self.yes {
            return Ok(());
        } else if !io::stdin().is_terminal() {
            return Err(format!("this would {deed}; pass --yes to go ahead").into());
        }
        eprint!("This will {deed}. Go ahead? [y/N] ");
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        match answer.trim().to_lowercase().as_str() {
            "y" | "yes" => Ok(()),
            _ => Err("nothing was changed".into()),
        }
    }
}
