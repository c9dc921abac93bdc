//! Which of a client's messages may go to the schedule.

use crate::auth::{Permissions, may_publish};
use crate::message::{Content, Publication};
use crate::scheduled::DelayedTopic;

/// The messages at the front of `batch` that have one QoS and a valid delayed topic, and that the
/// client may publish to the topic within that. An error says what is wrong with the first.
pub(super) fn permitted<'a>(
    batch: &'a [Publication<'_>],
    permissions: Option<&Permissions>,
) -> Result<Vec<(DelayedTopic<'a>, Content<'a>)>, &'static str> {
    let mut found: Vec<(DelayedTopic<'a>, Content<'a>)> = Vec::new();
    for content in batch.iter().map(Publication::content) {
        match DelayedTopic::parse(content.topic()) {
            Ok(Some(delayed))
                if content.envelope().qos == batch[0].content().envelope().qos
                    && may_publish(permissions, delayed.topic) =>
            {
                found.push((delayed, content));
            }
            Err(mistake) if found.is_empty() => return Err(mistake),
            _ => break,
        }
    }
    Ok(found)
}
