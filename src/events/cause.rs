//! Why a connection ended or was refused, in one word that programs can act on.

use serde::Serialize;

use crate::protocol::Reason;

/// A session's record stores the number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(into = "&str")]
pub enum Cause {
    /// The client sent DISCONNECT.
    Disconnect = 1,
    ConnectionLost = 2,
    KeepAlive = 3,
    TakenOver = 4,
    Kicked = 5,
    NotAuthorized = 6,
    TokenExpired = 7,
    QuotaExceeded = 8,
    ProtocolError = 9,
    Shutdown = 10,
    BadCredentials = 11,
    Unavailable = 12,
    /// In the PROXY header, TLS or the WebSocket upgrade.
    Handshake = 13,
    /// The broker's.
    Crash = 14,
    Banned = 15,
}

/// In the order of the numbers.
const NAMES: [(Cause, &str); 15] = [
    (Cause::Disconnect, "disconnect"),
    (Cause::ConnectionLost, "connection_lost"),
    (Cause::KeepAlive, "keep_alive"),
    (Cause::TakenOver, "taken_over"),
    (Cause::Kicked, "kicked"),
    (Cause::NotAuthorized, "not_authorized"),
    (Cause::TokenExpired, "token_expired"),
    (Cause::QuotaExceeded, "quota_exceeded"),
    (Cause::ProtocolError, "protocol_error"),
    (Cause::Shutdown, "shutdown"),
    (Cause::BadCredentials, "bad_credentials"),
    (Cause::Unavailable, "unavailable"),
    (Cause::Handshake, "handshake"),
    (Cause::Crash, "crash"),
    (Cause::Banned, "banned"),
];

impl Cause {
    pub fn from_number(number: u8) -> Option<Self> {
        NAMES.iter().map(|&(cause, _)| cause).find(|&cause| cause as u8 == number)
    }

    pub fn name(self) -> &'static str {
        NAMES[self as usize - 1].1
    }
}

impl From<Cause> for &str {
    fn from(cause: Cause) -> Self {
        cause.name()
    }
}

impl From<Reason> for Cause {
    fn from(reason: Reason) -> Self {
        match reason {
            Reason::KeepAliveTimeout => Self::KeepAlive,
            Reason::SessionTakenOver => Self::TakenOver,
            Reason::AdministrativeAction => Self::Kicked,
            Reason::NotAuthorized => Self::NotAuthorized,
            Reason::Banned => Self::Banned,
            Reason::MaximumConnectTime => Self::TokenExpired,
            Reason::QuotaExceeded => Self::QuotaExceeded,
            Reason::ServerShuttingDown => Self::Shutdown,
            Reason::BadCredentials => Self::BadCredentials,
            Reason::ServerUnavailable => Self::Unavailable,
            Reason::MalformedPacket
            | Reason::ProtocolError
            | Reason::UnsupportedVersion
            | Reason::ClientIdInvalid
            | Reason::BadAuthenticationMethod
            | Reason::TopicFilterInvalid
            | Reason::TopicNameInvalid
            | Reason::ReceiveMaximumExceeded
            | Reason::TopicAliasInvalid
            | Reason::PacketTooLarge => Self::ProtocolError,
        }
    }
}
