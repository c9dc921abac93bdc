//! What passes over a session's connection: counted, traced, and slowed if it is too much.

use super::Env;
use super::throttle::Throttle;
use crate::clock::Time;
use crate::outbox::Output;
use crate::protocol::{Frame, Version};
use crate::trace::{Direction, MAX_PACKET_BYTES};

/// Of one connection. "In" is from the client.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub messages_in: u64,
    pub messages_out: u64,
    pub bytes_in: u64,
    pub bytes_out: u64,
    /// Publishes and subscriptions that the ACL did not allow.
    pub denials: u32,
}

/// 48 bits, since every connection has four. It stops at 256 TiB.
#[derive(Clone, Copy, Default)]
struct Count([u8; 6]);

impl Count {
    #[inline]
    fn get(self) -> u64 {
        let mut bytes = [0; 8];
        bytes[..6].copy_from_slice(&self.0);
        u64::from_le_bytes(bytes)
    }

    #[inline]
    fn add(&mut self, amount: usize) {
        let sum = (self.get() + amount as u64).min((1 << 48) - 1);
        self.0.copy_from_slice(&sum.to_le_bytes()[..6]);
    }
}

/// It is told of whole batches. The counts are those of the latest connection.
#[derive(Default)]
pub(super) struct Traffic {
    messages_in: Count,
    messages_out: Count,
    bytes_in: Count,
    bytes_out: Count,
    throttle: Option<Box<Throttle>>,
}

impl Traffic {
    pub fn begin_connection(&mut self, connect_size: usize) {
        *self = Self { throttle: self.throttle.take(), ..Self::default() };
        self.bytes_in.add(connect_size);
        self.throttle.iter_mut().for_each(|throttle| throttle.begin_connection());
    }

    pub fn counts(&self, env: &Env<'_>) -> Counts {
        Counts {
            messages_in: self.messages_in.get(),
            messages_out: self.messages_out.get(),
            bytes_in: self.bytes_in.get(),
            bytes_out: self.bytes_out.get(),
            denials: env.account().denials(),
        }
    }

    /// How much of `input`, which starts with a PUBLISH, may be served now, in a batch of `most`.
    #[inline]
    pub fn allow(&mut self, input: &[u8], most: usize, env: &Env<'_>) -> usize {
        match env.publish_rate() {
            Some(rate) => self.throttle.get_or_insert_default().allow(input, most, rate, env),
            None => {
                self.throttle = None;
                input.len()
            }
        }
    }

    pub fn is_throttled(&self, now: Time) -> bool {
        self.throttle.as_ref().is_some_and(|throttle| throttle.is_slowing(now))
    }

    /// See [`Throttle::poll`].
    #[inline]
    pub fn poll(&mut self, keep_alive_seconds: u16, env: &Env<'_>) -> Option<Time> {
        self.throttle.as_mut()?.poll(keep_alive_seconds, env)
    }

    /// For whole packets, of which `count` are publishes. `alias` gives the topic of an alias.
    #[inline]
    pub fn note_publishes(
        &mut self,
        (packets, count): (&[u8], usize),
        version: Version,
        alias: impl Fn(u16) -> Option<Box<[u8]>>,
        env: &Env<'_>,
    ) {
        self.messages_in.add(count);
        self.bytes_in.add(packets.len());
        if let Some(throttle) = &mut self.throttle {
            throttle.charge(count, packets.len());
        }
        if env.services.traces.are_on() {
            trace_input(packets, version, &alias, env);
        }
    }

    /// For whole packets of other kinds.
    #[inline]
    pub fn note_input(&mut self, packets: &[u8], version: Version, env: &Env<'_>) {
        self.bytes_in.add(packets.len());
        if env.services.traces.are_on() {
            trace_input(packets, version, &|_| None, env);
        }
    }

    /// For output that holds `count` publishes. The outbox must not be locked.
    #[inline]
    pub fn note_output(
        &mut self,
        (output, count): (&Output, u32),
        version: Version,
        env: &Env<'_>,
    ) {
        self.messages_out.add(count as usize);
        self.bytes_out.add(bytes::Buf::remaining(output));
        if env.services.traces.are_on() {
            trace_output(output, version, env);
        }
    }
}

#[cold]
fn trace_input(
    mut packets: &[u8],
    version: Version,
    alias: &dyn Fn(u16) -> Option<Box<[u8]>>,
    env: &Env<'_>,
) {
    let Some(tap) = env.services.traces.tap(env.client_id(), env.now) else { return };
    while let Ok(Some((_, rest))) = Frame::split(packets) {
        tap.packet(Direction::In, &packets[..packets.len() - rest.len()], version, alias);
        packets = rest;
    }
}

#[cold]
fn trace_output(output: &Output, version: Version, env: &Env<'_>) {
    let Some(tap) = env.services.traces.tap(env.client_id(), env.now) else { return };
    let alias = |alias| env.lock_outbox().aliased_topic(alias);
    output.for_each_packet(MAX_PACKET_BYTES, |it| tap.packet(Direction::Out, it, version, &alias));
}
