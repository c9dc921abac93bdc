//! One message as one line of `drain`'s output. Nothing in it can act on a terminal.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::console::escape_json;
use super::text::is_deceptive;
use crate::address::{address_of, subject_of};
use crate::admin::model::Encoding;

type Property<'a> = (Cow<'a, str>, Cow<'a, str>);

pub struct Line<'a> {
    pub topic: Cow<'a, str>,
    pub response_topic: Option<Cow<'a, str>>,
    pub properties: Vec<Property<'a>>,
    pub content: &'a [u8],
}

#[derive(Serialize)]
struct Object<'a> {
    topic: &'a str,
    subject: Option<String>,
    reply_to: Option<String>,
    #[serde(serialize_with = "as_map")]
    properties: &'a [Property<'a>],
    content: Cow<'a, str>,
    encoding: Encoding,
}

/// Properties as a JSON object, in their order. A repeated name gets an array of its values.
fn as_map<S: Serializer>(pairs: &[Property<'_>], serializer: S) -> Result<S::Ok, S::Error> {
    let mut values = BTreeMap::<&str, Vec<&str>>::new();
    pairs.iter().for_each(|(key, value)| values.entry(key).or_default().push(value));
    serializer.collect_map(pairs.iter().filter_map(|(key, _)| match values.remove(&**key)?[..] {
        [only] => Some((key, Value::from(only))),
        ref several => Some((key, Value::from(several))),
    }))
}

impl Line<'_> {
    pub fn append(&self, output: &mut String, is_json: bool) -> serde_json::Result<()> {
        match is_json {
            true => *output += &escape_json(serde_json::to_string(&self.object())?),
            false => self.append_for_people(output),
        }
        output.push('\n');
        Ok(())
    }

    fn subject(&self) -> Option<String> {
        subject_of(&self.topic)
    }

    /// An address that `spout` takes.
    fn reply_to(&self) -> Option<String> {
        self.response_topic.as_deref().map(address_of)
    }

    fn object(&self) -> Object<'_> {
        let (content, encoding) = match str::from_utf8(self.content) {
            Ok(text) => (text.into(), Encoding::Utf8),
            Err(_) => (BASE64_STANDARD.encode(self.content).into(), Encoding::Base64),
        };
        let (topic, properties) = (&self.topic, &self.properties);
        Object {
            topic,
            subject: self.subject(),
            reply_to: self.reply_to(),
            properties,
            content,
            encoding,
        }
    }

    fn append_for_people(&self, output: &mut String) {
        *output += "Message(";
        for (label, value) in [("subject=", self.subject()), ("reply_to=", self.reply_to())] {
            if let Some(value) = value {
                quote(output, label, &value);
                *output += ", ";
            }
        }
        *output += "properties={";
        for (index, (key, value)) in self.properties.iter().enumerate() {
            quote(output, if index == 0 { "" } else { ", " }, key);
            quote(output, ": ", value);
        }
        match str::from_utf8(self.content) {
            Ok(text) => quote(output, "}, content=", text),
            Err(_) => _ = write!(output, "}}, content=b'{}'", self.content.escape_ascii()),
        }
        output.push(')');
    }
}

fn quote(output: &mut String, before: &str, mut text: &str) {
    output.extend([before, "'"]);
    let needs_escape = |character| matches!(character, '\'' | '\\') || is_deceptive(character);
    while let Some((at, found)) = text.match_indices(needs_escape).next() {
        output.push_str(&text[..at]);
        output.extend(found.escape_default());
        text = &text[at + found.len()..];
    }
    output.extend([text, "'"]);
}
