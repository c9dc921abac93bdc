//! Makes one line of each event, whatever text it holds, and hands it to the queue.

use std::io::{self, Write};

use tracing::{Level, Metadata};
use tracing_subscriber::fmt::MakeWriter;

use super::QUEUE;

/// journald cuts a line at 48 KiB and takes the rest for an entry of its own, priority and all.
const MAX_JOURNAL_LINE: usize = 32 << 10;

#[derive(Clone, Copy)]
pub struct Stderr {
    is_journal: bool,
}

impl Stderr {
    pub fn new(is_journal: bool) -> Self {
        Self { is_journal }
    }

    /// With a prefix, the fields show in plain `journalctl`. The native protocol would hide them.
    pub fn line(self, level: Level) -> Line {
        let priority = match level {
            Level::ERROR => "<3>",
            Level::WARN => "<4>",
            Level::INFO => "<6>",
            _ => "<7>",
        };
        Line { level, priority: self.is_journal.then_some(priority) }
    }
}

impl MakeWriter<'_> for Stderr {
    type Writer = Line;

    fn make_writer(&self) -> Line {
        self.line(Level::INFO)
    }

    fn make_writer_for(&self, event: &Metadata<'_>) -> Line {
        self.line(*event.level())
    }
}

/// Is given a whole event in one write.
pub struct Line {
    level: Level,
    priority: Option<&'static str>,
}

impl Line {
    pub fn render(&self, event: &str) -> String {
        let mut line = String::from(self.priority.unwrap_or_default());
        for character in event.trim_end_matches('\n').chars() {
            if character.is_control() || matches!(character, '\u{2028}' | '\u{2029}') {
                // JSON's form, so that a JSON line stays valid.
                line += &format!("\\u{:04x}", u32::from(character));
            } else {
                line.push(character);
            }
        }
        if self.priority.is_some() {
            line.truncate(line.floor_char_boundary(MAX_JOURNAL_LINE));
        }
        line + "\n"
    }
}

impl Write for Line {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        QUEUE.push(&self.render(&String::from_utf8_lossy(event)), self.level);
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_in_an_event_starts_another_line() {
        let line = Stderr { is_journal: false }.line(Level::WARN);
        assert_eq!(line.render("é\n\r\x1b\u{2028}.\n"), "é\\u000a\\u000d\\u001b\\u2028.\n");
    }

    #[test]
    fn a_journal_line_has_its_priority_and_is_too_short_to_be_cut() {
        let line = Stderr { is_journal: true }.line(Level::WARN).render(&"é".repeat(40_000));
        assert!(line.starts_with("<4>é") && line.ends_with("é\n") && line.len() < 48 << 10);
    }
}
