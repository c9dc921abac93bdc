//! Showing messages, which may be binary or huge.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::console::Console;
use super::table::fields;
use super::text::{self, moment, or_none};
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
    shortened(&whole)
}

pub fn shortened(whole: &str) -> String {
    match whole.char_indices().nth(PREVIEW_CHARACTERS) {
        Some((end, _)) => format!("{}…", &whole[..end]),
        None => whole.into(),
    }
}

/// The whole payload, in printable lines.
fn in_full(message: &Message) -> String {
    let lines: Vec<_> = match message.encoding {
        Encoding::Utf8 => message.payload.lines().map(text::printable).collect(),
        Encoding::Base64 => bytes(message).chunks(HEX_BYTES_PER_LINE).map(hex).collect(),
    };
    lines.join("\n")
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(" ")
}

/// One message with all that is known of it.
pub fn describe(message: &Message) -> String {
    let mut details = vec![
        ("Topic", message.topic.clone()),
        ("QoS", message.qos.to_string()),
        ("Received", moment(message.received_at)),
        ("Expires", or_none(message.expires_at.map(moment))),
        ("Size", size(message)),
    ];
    let correlation_data = match message.correlation_data_encoding {
        Some(Encoding::Base64) => {
            message.correlation_data.as_ref().map(|it| format!("(base64) {it}"))
        }
        _ => message.correlation_data.clone(),
    };
    let dead = message.dead.as_ref();
    let optional = [
        ("Content type", message.content_type.clone()),
        ("Correlation data", correlation_data),
        ("Id", message.id.clone()),
        ("Priority", message.priority.map(|it| it.to_string())),
        ("Attempt", message.attempt.map(|it| it.to_string())),
        ("Due", message.due_at.map(moment)),
        ("Cause", dead.map(|it| it.cause.clone())),
        ("Member", dead.and_then(|it| it.member.clone())),
    ];
    details.extend(optional.into_iter().filter_map(|(name, value)| Some((name, value?))));
    let properties = message.user_properties.iter();
    details.extend(properties.map(|(name, value)| ("Property", format!("{name}={value}"))));
    format!("{}\n\n{}", fields(&details), in_full(message))
}
