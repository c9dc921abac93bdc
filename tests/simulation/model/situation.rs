//! The situations that the random steps have to bring about, or the checks would prove little.

use std::fmt;

macro_rules! situations {
    ($($name:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Situation {
            $($name,)*
        }

        const ALL: &[Situation] = &[$(Situation::$name,)*];
    };
}

situations! {
    JobAtQos0,
    JobAtQos1,
    JobAtQos2,
    JobOverMqtt31,
    JobOverMqtt311,
    JobOverMqtt5,
    PlainAtQos0,
    PlainAtQos1,
    PlainAtQos2,
    PlainOverMqtt31,
    PlainOverMqtt311,
    PlainOverMqtt5,
    JobDealtAgain,
    JobTimedOut,
    JobRefused,
    RefusedJobRetried,
    JobDelayed,
    DelayOutlastedRestart,
    LateAnswerFoundJobWaiting,
    LateAnswerFoundJobDelayed,
    LateAnswerFoundJobInFlight,
    LateAnswerFoundDeadLetter,
    OverdueMemberGotWork,
    StuckMemberDisconnected,
    CollectedWhileLingering,
    AcknowledgedBeforeSync,
    DeadLetterForSessionEnd,
    DeadLetterForMaxAttempts,
    DeadLetterForGroupEnd,
    DeadLetterReplayed,
    UnsubscribedWithMessagesInFlight,
    Takeover,
    Qos2ResentByBroker,
    Qos2ResentByPublisher,
    MessageExpired,
    SessionExpired,
    SessionOverflowed,
    RetainedDelivered,
    RetainedDeleted,
    RestartWithRetainedOwed,
    WillDelivered,
    DelayedWillDelivered,
    WillCancelledByResume,
    PublishHeld,
    HeldPublishAccepted,
    PublishRefused,
    StoreAtMaxSize,
    DiskFull,
    RoomReturned,
    RestartWhileFull,
    CleanRestart,
    PowerCut,
    PowerCutBeforeSync,
    Reload,
}

/// How often each has arisen.
#[derive(PartialEq)]
pub struct Tally([u64; ALL.len()]);

impl Default for Tally {
    fn default() -> Self {
        Self([0; ALL.len()])
    }
}

impl Tally {
    pub fn note(&mut self, situation: Situation) {
        self.count(situation, 1);
    }

    pub fn note_if(&mut self, has_arisen: bool, situation: Situation) {
        self.count(situation, has_arisen.into());
    }

    pub fn count(&mut self, situation: Situation, times: u64) {
        self.0[situation as usize] += times;
    }

    pub fn add(&mut self, other: &Self) {
        ALL.iter().zip(other.0).for_each(|(&situation, times)| self.count(situation, times));
    }

    pub fn missing(&self) -> Vec<Situation> {
        ALL.iter().copied().filter(|&situation| self.0[situation as usize] == 0).collect()
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        ALL.iter()
            .zip(self.0)
            .try_for_each(|(name, times)| writeln!(formatter, "{times:>10} {name:?}"))
    }
}
