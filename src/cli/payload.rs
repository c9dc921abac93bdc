//! Showing messages, which may be binary or huge.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::console::Console;
use super::text;
use crate::admin::model::{Encoding, Message};

/// A payload limit that cuts nothing, since it is more than MQTT can carry.
pub const WHOLE: (&str, &str) = ("payload_limit", "268435456");
const PREVIEW: (&str, &str) = ("payload_limit", "4096");
const PREVIEW_CHARACTERS: usize = 60;
const HEX_BYTES_PER_LINE: usize = 16;

/// The query parameter for a list: scripts get whole payloads, and a table only their start.
pub fn wanted_for(console: &Console) -> (&'static str, &'static str) {
    if console.json { WHOLE } else { PREVIEW }
}

pub fn bytes(message: &Message) -> Vec<u8> {
    match message.encoding {
        Encoding::Utf8 => message.payload.clone().into(),
        Encoding::Base64 => BASE64_STANDARD.decode(&message.payload).unwrap_or_default(),
    }
}

pub fn size(message: &Message) -> String {
    text::size(message.size as u64)
}

/// Short enough for a table.
pub fn preview(message: &Message) -> String {
    let whole = match message.encoding {
        Encoding::Utf8 => message.payload.clone(),
        Encoding::Base64 => format!("(binary) {}", hex(&bytes(message))),
    };
    match whole.char_indices().nth(PREVIEW_CHARACTERS) {
        Some((end, _)) => format!("{}…", &whole[..end]),
        None => whole,
    }
}

/// The whole payload, in printable lines.
pub fn in_full(message: &Message) -> String {
    let lines: Vec<_> = match message.encoding {
        Encoding::Utf8 => message.payload.lines().map(text::printable).collect(),
        Encoding::Base64 => bytes(message).chunks(HEX_BYTES_PER_LINE).map(hex).collect(),
    };
    lines.join("\n")
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(" ")
}
