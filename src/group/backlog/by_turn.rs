//! Dealing under every strategy but `hash`: members take turns at the front of the backlog.

use super::parked::Parked;
use crate::clock::Time;
use crate::group::members::{Members, Offered, Taker};
use crate::metrics::Counter;
use crate::queue::{Entry, Queue};

/// Deals until no member can take what is waiting. `give_up` takes each message that no member
/// ever could, and returns whether to go on. Returns whether it emptied the queue and may go on.
#[inline]
pub(super) fn deal(
    (queue, parked): (&mut Queue, &mut Parked),
    members: &mut Members,
    mut give_up: impl FnMut(Entry) -> bool,
    now: Time,
) -> bool {
    while let Some(index) = members.next_freed() {
        if !parked.is_empty() {
            deal_parked((queue, parked), members, index, now);
        }
    }
    let batch = queue.ready();
    loop {
        let entry = match members.offer(queue, batch, now) {
            Offered::Taken => continue,
            Offered::Unsuitable if !parked.is_full() => queue.pop(),
            _ => None,
        };
        let Some(entry) = entry else { return queue.is_empty() };
        let unsent = match members.find_taker(&entry, now) {
            Taker::Member(index) => members.send_to(index, (entry, queue), now).err(),
            Taker::Later => Some(entry),
            Taker::Nobody => match give_up(entry) {
                true => None,
                false => return false,
            },
        };
        unsent.map(|entry| parked.push_back(entry));
    }
}

/// Gives a member the parked messages that it can take. It looks at each one only once.
fn deal_parked(
    (queue, parked): (&Queue, &mut Parked),
    members: &mut Members,
    index: usize,
    now: Time,
) {
    while let Some(member) = members.get(index) {
        let spot = parked.find(member.parked_from(), |entry| members.suits(index, entry));
        members.set_parked_from(index, spot, now);
        let Some(entry) = parked.take(spot) else { return };
        if entry.expires_at() < now {
            queue.discard(&entry, Counter::Expired);
        } else if let Err(entry) = members.send_to(index, (entry, queue), now) {
            parked.insert(spot, entry);
            return;
        }
    }
}
