//! Values as people read them, and clients' text made safe for a terminal.

use std::time::{Duration, SystemTime};

use bytesize::ByteSize;

use crate::admin::model::Timestamp;

/// Shown in place of a missing value.
pub const NONE: &str = "-";

/// Whether a terminal would act on the character, or let it hide or reorder its neighbours.
pub fn is_deceptive(character: char) -> bool {
    character.is_control()
        || matches!(
            character,
            '\u{061C}'
                | '\u{200B}'
                | '\u{200E}'..='\u{200F}'
                | '\u{2028}'..='\u{202E}'
                | '\u{2060}'..='\u{2069}'
                | '\u{FEFF}'
        )
}

/// `text` on one line, with the characters that a terminal would act on escaped.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match is_deceptive(character) {
            true => shown.extend(character.escape_default()),
            false => shown.push(character),
        }
    }
    shown
}

pub fn or_none(value: Option<impl ToString>) -> String {
    value.map_or(NONE.into(), |value| value.to_string())
}

pub fn yes_or_no(is_so: bool) -> String {
    if is_so { "yes" } else { "no" }.into()
}

/// `noun` must form its plural with an s.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn size(bytes: u64) -> String {
    ByteSize(bytes).to_string()
}

pub fn rate(per_second: f64) -> String {
    let decimals = usize::from(per_second > 0.0 && per_second < 10.0);
    format!("{per_second:.decimals$}")
}

/// A duration in its two largest units, such as `1h 2m`.
pub fn age(seconds: u64) -> String {
    let (minutes, hours, days) = (seconds / 60, seconds / 3600, seconds / 86_400);
    match seconds {
        0..60 => format!("{seconds}s"),
        60..3600 => format!("{minutes}m {}s", seconds % 60),
        3600..86_400 => format!("{hours}h {}m", minutes % 60),
        _ => format!("{days}d {}h", hours % 24),
    }
}

pub fn latency(seconds: f64) -> String {
    match seconds {
        ..0.01 => format!("{:.2}ms", seconds * 1000.0),
        ..1.0 => format!("{:.0}ms", seconds * 1000.0),
        ..60.0 => format!("{seconds:.1}s"),
        _ => age(seconds as u64),
    }
}

pub fn since(time: Timestamp) -> String {
    age(system_time(time).elapsed().unwrap_or_default().as_secs())
}

pub fn moment(time: Timestamp) -> String {
    humantime::format_rfc3339_seconds(system_time(time)).to_string()
}

pub fn exact_moment(time: Timestamp) -> String {
    humantime::format_rfc3339_millis(system_time(time)).to_string()
}

fn system_time(Timestamp(milliseconds): Timestamp) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(milliseconds)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_bidi_controls_are_spelt_out_and_other_text_is_left_alone() {
        assert_eq!(printable("\x1b[2J\r\n\u{9b}\u{202e}"), r"\u{1b}[2J\r\n\u{9b}\u{202e}");
        assert_eq!(printable("é/温度/\"a\""), "é/温度/\"a\"");
    }

    #[test]
    fn an_age_has_at_most_two_units() {
        assert_eq!([59, 60, 3725, 90_000].map(age), ["59s", "1m 0s", "1h 2m", "1d 1h"]);
    }
}
