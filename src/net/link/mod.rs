//! The connections over which a standby carries its clients' bytes to the leader.
//!
//! A link is HTTP/2 over TLS, and each client is one stream with a window of its own. The standby
//! has the `uplink` end and the leader the `downlink` end. docs/architecture.md has the protocol.

mod channel;
mod credentials;
mod downlink;
mod line;
mod pulse;
mod requests;
mod uplink;

use std::time::Duration;

pub use channel::Channel;
pub use credentials::{Credentials, CredentialsError};
pub(crate) use downlink::Downlinks;
pub use requests::Introduction;
pub use uplink::{Dialer, Upkeep, Uplink};

/// What one client may have on its way in each direction, and so the most that an end holds for it.
const CLIENT_WINDOW: u32 = 64 << 10;
/// The largest that HTTP/2 has.
const LINK_WINDOW: u32 = i32::MAX as u32;
/// More clients take more links.
pub const CLIENTS_PER_LINK: usize = 14_000;
/// With room for streams that only one end has closed yet.
const MAX_STREAMS: u32 = 20_000;
/// For TLS and the greeting.
const SETUP_TIMEOUT: Duration = Duration::from_secs(3);

// Stalled clients cannot use up the link's window, though h2 renews it only when a third is gone.
const _: () = assert!(MAX_STREAMS * CLIENT_WINDOW <= LINK_WINDOW / 3 * 2);

/// Sets up either of h2's builders. Its guards against floods of resets and of small frames are off:
/// that is what a fleet sends, and a guard that trips would drop all clients for some.
macro_rules! for_a_fleet {
    ($builder:expr) => {
        $builder
            .initial_window_size($crate::net::link::CLIENT_WINDOW)
            .initial_connection_window_size($crate::net::link::LINK_WINDOW)
            .max_send_buffer_size($crate::net::link::CLIENT_WINDOW as usize)
            .max_concurrent_streams($crate::net::link::MAX_STREAMS)
            .max_local_error_reset_streams(None)
            .max_pending_accept_reset_streams(usize::MAX)
            .data_frame_budget(usize::MAX)
    };
}
use for_a_fleet;

/// Always of the kind `Other`, since the kinds that callers look for mean a refusal.
fn into_io(error: h2::Error) -> std::io::Error {
    std::io::Error::other(error)
}
