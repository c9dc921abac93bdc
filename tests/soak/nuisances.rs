//! Clients that hold on to the broker's memory and descriptors for as long as it lets them.

use std::rc::Rc;

use fastrand::Rng;

use crate::link::{Link, Outcome};
use crate::stage::{Stage, millis};
use crate::support::*;

const FLOOD: &str = "flood";

/// Up to 1.6 MB a second, which only stalled readers subscribe to.
pub async fn flood(stage: &Rc<Stage>, mut random: Rng) -> Outcome {
    let mut link = Link::connect(stage, &Connect::new("flood")).await?;
    link.may_be_refused = true;
    while stage.stays_open_for(millis(40)).await {
        let message = |qos| Message::new(FLOOD, vec![0; random.usize(..64 << 10)]).qos(qos);
        link.publish([0, 1].map(message).map(|message| (None, message))).await?;
    }
    Ok(())
}

pub async fn stall(stage: &Rc<Stage>, mut random: Rng) -> Outcome {
    let name = stage.new_name();
    let connect = Connect::new(&format!("stalled-{name}")).with(SessionExpiry(random.u32(..2)));
    let mut link = Link::connect(stage, &connect).await?;
    link.takes_messages = false;
    let filter =
        if random.bool() { FLOOD.into() } else { format!("$share/stalled-{name}/{FLOOD}") };
    link.subscribe(&filter, random.u8(..2)).await?;
    stage.tally.borrow_mut().stalls += 1;
    stage.stays_open_for(millis(random.u64(..30_000))).await;
    Ok(())
}

/// As if its cable had been pulled: before, in or after CONNECT, or in a large PUBLISH.
pub async fn fall_silent(stage: &Rc<Stage>, mut random: Rng) -> Outcome {
    let connect = Connect::new(&format!("silent-{}", stage.new_name())).keep_alive(2).encode();
    let publish = Message::new("unfinished", vec![0; 100_000]).encode(V5);
    let length = match random.u8(..4) {
        0 => 0,
        1 => random.usize(1..connect.len()),
        2 => connect.len(),
        _ => connect.len() + random.usize(1..publish.len()),
    };
    let mut link = Link::open(stage, V5).await?;
    link.send(&[connect, publish].concat()[..length]).await?;
    stage.tally.borrow_mut().silences += 1;
    stage.abandon(link.await_close().await?);
    Ok(())
}
