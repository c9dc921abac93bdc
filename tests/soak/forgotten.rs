//! Sessions and a group that collect for a whole round while no one fetches anything.
//!
//! They take what they can of the store. Only their own publishers may be refused.

use std::rc::Rc;

use fastrand::Rng;

use crate::link::{Link, Outcome};
use crate::stage::{Stage, millis};
use crate::support::*;

/// A session that it has left is sent 40 MiB at once, and then up to 1 MB a second.
pub async fn leave_session(stage: &Rc<Stage>, random: Rng) -> Outcome {
    leave(stage, random, "", 40).await
}

/// Likewise a group whose only member it was, with enough for the rest of the store.
pub async fn leave_group(stage: &Rc<Stage>, random: Rng) -> Outcome {
    leave(stage, random, "$queue/", 200).await
}

async fn leave(stage: &Rc<Stage>, mut random: Rng, prefix: &str, mut burst: usize) -> Outcome {
    let name = format!("forgotten-{}", stage.new_name());
    let subscribe = async || {
        let mut link = Link::connect(stage, &Connect::persistent(&name)).await?;
        link.subscribe(&format!("{prefix}{name}"), 1).await?;
        link.disconnect().await
    };
    let mut feed = async || {
        let mut link = Link::connect(stage, &Connect::new(&format!("to-{name}"))).await?;
        link.may_be_refused = true;
        while stage.stays_open_for(millis(if burst > 0 { 1 } else { 50 })).await {
            let size = if burst > 0 { 1 << 20 } else { random.usize(..100_000) };
            burst = burst.saturating_sub(1);
            link.publish([(None, Message::new(&name, vec![0; size]))]).await?;
        }
        Ok(())
    };
    let end = async || Link::connect(stage, &Connect::new(&name)).await?.disconnect().await;

    // A kill ends none of the three, or the session would be left at the quiet point.
    let is_cut_short = |outcome: Outcome| outcome.is_err() && !stage.has_faults();
    while is_cut_short(subscribe().await) {}
    stage.tally.borrow_mut().forgotten += 1;
    while is_cut_short(feed().await) {}
    while is_cut_short(end().await) {}
    Ok(())
}
