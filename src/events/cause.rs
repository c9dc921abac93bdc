//! Why a connection ended or was refused, in one word that programs can act on.

use serde::{Deserialize, Serialize};

use crate::protocol::Reason;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// The client sent DISCONNECT.
    Disconnect,
    ConnectionLost,
    KeepAlive,
    TakenOver,
    Kicked,
    NotAuthorized,
    TokenExpired,
    QuotaExceeded,
    ProtocolError,
    Shutdown,
    BadCredentials,
    Unavailable,
}

impl From<Reason> for Cause {
    fn from(reason: Reason) -> Self {
        match reason {
            Reason::KeepAliveTimeout => Self::KeepAlive,
            Reason::SessionTakenOver => Self::TakenOver,
            Reason::AdministrativeAction => Self::Kicked,
            Reason::NotAuthorized => Self::NotAuthorized,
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
