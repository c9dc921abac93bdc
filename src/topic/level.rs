//! Any word as one level of a topic. What a level cannot hold is written `%XX`, as in a URL.

use std::fmt::Write;

use super::GAP;

/// The level that stands for `word`, and is no wildcard in any filter.
pub fn escape_level(word: &str) -> String {
    let mut level = String::with_capacity(word.len());
    for (at, character) in word.char_indices() {
        let is_special = matches!(character, '/' | '+' | '#') || character.is_control();
        // A percent sign that cannot be misread is left alone, as other clients would write it.
        if is_special || word == GAP || escaped_byte(&word.as_bytes()[at..]).is_some() {
            for byte in character.encode_utf8(&mut [0; 4]).bytes() {
                _ = write!(level, "%{byte:02X}");
            }
        } else {
            level.push(character);
        }
    }
    level
}

/// The word that `level` stands for.
pub fn unescape_level(level: &str) -> String {
    let (mut word, mut rest) = (Vec::with_capacity(level.len()), level.as_bytes());
    while let Some(&first) = rest.first() {
        let (byte, width) = escaped_byte(rest).map_or((first, 1), |byte| (byte, 3));
        word.push(byte);
        rest = &rest[width..];
    }
    String::from_utf8(word).unwrap_or_else(|_| level.into())
}

fn escaped_byte(text: &[u8]) -> Option<u8> {
    let &[b'%', high, low, ..] = text else { return None };
    let digit = |byte| char::from(byte).to_digit(16);
    Some((digit(high)? * 16 + digit(low)?) as u8)
}
