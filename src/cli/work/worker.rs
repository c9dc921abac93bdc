//! `work`'s loop: take jobs, run them, and answer.

use std::collections::{HashMap, VecDeque};
use std::error::Error;
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use tokio::task::{self, JoinSet};
use tokio::time::{Instant, sleep_until};

use super::answers::{Answer, Answers, MAX_PACKET_ID, send_heartbeat};
use super::command::Command;
use super::job::Job;
use super::link::{Event, Link};
use super::tell;
use crate::cli::Outcome;
use crate::cli::endpoint::subscription_options;
use crate::client::ClientError;
use crate::protocol::{AckReason, AddedProperties, QoS, Response};

/// How long a worker that is stopping tries to deliver its last answers.
const STOP_TIMEOUT: Duration = Duration::from_secs(10);

/// The jobs that one `divvy work` has taken, and the commands that run them.
pub struct Worker<'a> {
    link: Link<'a>,
    subscription: &'a str,
    membership: Membership,
    command: Command,
    slots: usize,
    /// Jobs wait here only if they take no answer, or while those of an earlier connection take the slots.
    waiting: VecDeque<Job>,
    running: JoinSet<Result<Answer, String>>,
    /// Of the running jobs.
    tokens: HashMap<task::Id, String>,
    answers: Answers,
    /// The period, and when the next is due.
    heartbeat: Option<(Duration, Instant)>,
    is_stopping: bool,
}

/// What this connection has asked of the group.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Membership {
    None,
    /// It takes no jobs, since they could only be those that it is still running, but it keeps the
    /// group from ending.
    Standby,
    Serving,
    /// What the broker sent before it saw the UNSUBSCRIBE is still run.
    Leaving,
}

impl<'a> Worker<'a> {
    pub fn new(link: Link<'a>, subscription: &'a str, command: Command, slots: u16) -> Self {
        Self {
            link,
            subscription,
            membership: Membership::None,
            command,
            slots: slots.into(),
            waiting: VecDeque::new(),
            running: JoinSet::new(),
            tokens: HashMap::new(),
            answers: Answers::default(),
            heartbeat: None,
            is_stopping: false,
        }
    }

    /// The first signal lets the jobs finish. A second one, or an error, kills them.
    pub async fn run(mut self) -> Outcome {
        let outcome = self.work().await;
        self.running.shutdown().await;
        self.link.close().await;
        outcome
    }

    async fn work(&mut self) -> Outcome {
        let mut terminations = signal(SignalKind::terminate())?;
        let mut interrupts = signal(SignalKind::interrupt())?;
        let mut give_up_at = None;
        loop {
            self.start_jobs();
            self.send();
            let is_finishing = self.is_stopping && self.running.is_empty();
            if is_finishing && self.answers.is_empty() && self.membership == Membership::None {
                return Ok(());
            }
            give_up_at = is_finishing.then(|| give_up_at.unwrap_or(Instant::now() + STOP_TIMEOUT));
            let heartbeat_at = self.heartbeat.map(|(_, due)| due);
            tokio::select! {
                _ = terminations.recv() => self.stop()?,
                _ = interrupts.recv() => self.stop()?,
                Some(ended) = self.running.join_next_with_id() => {
                    let (task, answer) = ended?;
                    let answer = answer?;
                    if let Some(token) = self.tokens.remove(&task) {
                        self.answers.add(token, answer);
                    }
                }
                // No window holds back messages that take no answer.
                event = self.link.next_event(self.waiting.len() <= self.slots) => self.handle(event?)?,
                () = at(heartbeat_at) => self.send_heartbeats(),
                () = at(give_up_at) => {
                    tell(format_args!("the broker does not answer, so the last jobs may run again"));
                    return Ok(());
                }
            }
        }
    }

    fn stop(&mut self) -> Outcome {
        if std::mem::replace(&mut self.is_stopping, true) {
            return Err("interrupted; the unfinished jobs go back to their group".into());
        }
        if !self.running.is_empty() {
            tell(format_args!("finishing the jobs that are running; signal again to kill them"));
        }
        Ok(())
    }

    fn start_jobs(&mut self) {
        while self.running.len() < self.slots
            && let Some(job) = self.waiting.pop_front()
        {
            let token = job.token.clone();
            let task = self.running.spawn(self.command.clone().run(job)).id();
            self.tokens.extend(token.map(|token| (task, token)));
        }
    }

    fn send(&mut self) {
        let Some(connection) = self.link.connection() else { return };
        let wanted = match self.membership {
            Membership::None if self.is_stopping => Membership::None,
            _ if self.is_stopping => Membership::Leaving,
            Membership::None | Membership::Standby if self.running.len() == self.slots => {
                Membership::Standby
            }
            _ => Membership::Serving,
        };
        let previous = std::mem::replace(&mut self.membership, wanted);
        // Leaving comes before the answers, which would bring more jobs. Joining comes after them,
        // or it would bring the jobs that they are for.
        if wanted != previous && wanted == Membership::Leaving {
            connection.outgoing.unsubscribe(MAX_PACKET_ID + 1, self.subscription);
        }
        self.answers.send(connection);
        if wanted != previous && wanted != Membership::Leaving {
            let is_standby = wanted == Membership::Standby;
            let mut properties = AddedProperties::default();
            properties.user_property("divvy-ack", "explicit");
            if is_standby {
                properties.user_property("divvy-count", "0");
            }
            let packet_id = MAX_PACKET_ID + 2 + u16::from(is_standby);
            let request = (self.subscription, subscription_options(QoS::AtLeastOnce));
            connection.outgoing.subscribe_with(packet_id, request, &properties);
        }
    }

    fn send_heartbeats(&mut self) {
        let waiting = self.waiting.iter().filter_map(|job| job.token.as_ref());
        let mut tokens = self.tokens.values().chain(waiting).peekable();
        let period = self.heartbeat.filter(|_| tokens.peek().is_some()).map(|(period, _)| period);
        self.heartbeat = period.map(|period| (period, Instant::now() + period));
        if let Some(connection) = self.link.connection().filter(|it| it.outgoing.has_room()) {
            tokens.for_each(|token| send_heartbeat(&mut connection.outgoing, token));
        }
    }

    fn handle(&mut self, event: Event) -> Outcome {
        let cause = match event {
            Event::Connected => return Ok(()),
            Event::Lost(cause) => cause,
            Event::Transferred => match self.take_packets() {
                Err(error) if error.is::<ClientError>() => error,
                outcome => return outcome,
            },
        };
        self.link.reconnect(&*cause);
        self.membership = Membership::None;
        self.answers.end_connection();
        // These have gone back to the group.
        self.waiting.retain(|job| job.token.is_none());
        Ok(())
    }

    fn take_packets(&mut self) -> Result<(), Box<dyn Error>> {
        let Some(connection) = self.link.connection() else { return Ok(()) };
        while let Some(packet) = connection.incoming.next_packet()? {
            match packet {
                Response::Publish(publish) => {
                    let job = Job::new(&publish);
                    if job.token.is_none() && publish.qos != QoS::AtMostOnce {
                        return Err("the broker does not take explicit answers".into());
                    }
                    connection.outgoing.acknowledge(publish.qos, publish.packet_id);
                    // A reload may have shortened the timeout, so the shortest period counts.
                    let own = job.heartbeat.map(|period| (period, Instant::now() + period));
                    self.heartbeat = match (self.heartbeat, own) {
                        (Some(old), Some(new)) => Some((old.0.min(new.0), old.1.min(new.1))),
                        (old, new) => old.or(new),
                    };
                    self.waiting.push_back(job);
                }
                Response::Ack(_, verdict) => {
                    self.answers.acknowledge_oldest();
                    // An unknown token is that of a job which someone else has finished.
                    if verdict.is_refusal() && verdict.code != AckReason::TopicNameInvalid as u8 {
                        tell(format_args!("the broker refused an answer: {verdict}"));
                    }
                }
                Response::SubAck { verdict, .. } if verdict.is_refusal() => {
                    return Err(format!("the broker refused the subscription: {verdict}").into());
                }
                Response::UnsubAck { .. } => self.membership = Membership::None,
                _ => {}
            }
        }
        Ok(())
    }
}

async fn at(time: Option<Instant>) {
    match time {
        Some(time) => sleep_until(time).await,
        None => std::future::pending().await,
    }
}
