//! Large messages to hundreds of subscribers that are slow to take them, or away.

use std::rc::Rc;

use fastrand::Rng;

use crate::link::{Link, Outcome};
use crate::stage::{Stage, millis};
use crate::support::*;

const TOPIC: &str = "broadcast";

/// Up to 1 MiB a second. A copy for each listener would fill the store at once.
pub async fn send(stage: &Rc<Stage>, mut random: Rng) -> Outcome {
    let mut link = Link::connect(stage, &Connect::new("broadcaster")).await?;
    link.may_be_refused = true;
    while stage.stays_open_for(millis(1000)).await {
        let (_, message) = stage.ledger.borrow_mut().issue(TOPIC, random.usize(1..128 << 10));
        link.publish([(None, message)]).await?;
        stage.tally.borrow_mut().broadcasts += 1;
    }
    Ok(())
}

/// It takes one message at a time, and most never read theirs.
pub async fn listen(stage: &Rc<Stage>, mut random: Rng) -> Outcome {
    let connect = Connect::new(&format!("listener-{}", stage.new_name()))
        .with(ReceiveMaximum(1))
        .with(SessionExpiry(random.u32(..4)));
    let mut link = Link::connect(stage, &connect).await?;
    link.subscribe(TOPIC, 1).await?;
    let stay = stage.stays_open_for(millis(random.u64(..20_000)));
    if random.u8(..20) == 0 {
        link.serve_until(stay).await?
    } else {
        stay.await
    };
    Ok(())
}
