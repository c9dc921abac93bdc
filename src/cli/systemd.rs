//! Talking to the service manager. Without one, none of this does anything.

use std::net::TcpListener;
use std::{env, io};

use listenfd::ListenFd;
use sd_notify::NotifyState;

/// The sockets of socket activation.
pub fn inherited_sockets() -> io::Result<Vec<TcpListener>> {
    let mut sockets = ListenFd::from_env();
    (0..sockets.len()).filter_map(|index| sockets.take_tcp_listener(index).transpose()).collect()
}

/// `JOURNAL_STREAM` must name our standard error: a child whose output is redirected inherits it.
pub fn is_journal_on_stderr() -> bool {
    let stderr = rustix::fs::fstat(io::stderr());
    let identity = stderr.map(|stat| format!("{}:{}", stat.st_dev, stat.st_ino));
    identity.is_ok_and(|identity| env::var("JOURNAL_STREAM") == Ok(identity))
}

pub fn ready(status: &str) {
    notify(&[NotifyState::Ready, NotifyState::Status(status)]);
}

pub fn reloading() {
    // `Type=notify-reload` needs the time, to tell this reload from an earlier one.
    let time = NotifyState::monotonic_usec_now();
    notify(&Vec::from_iter([NotifyState::Reloading].into_iter().chain(time)));
}

pub fn stopping() {
    notify(&[NotifyState::Stopping]);
}

/// Pings for as long as `respond` keeps resolving. Never returns.
pub async fn feed_watchdog<F: Future>(respond: impl Fn() -> F) {
    let Some(timeout) = sd_notify::watchdog_enabled() else { return std::future::pending().await };
    loop {
        respond().await;
        notify(&[NotifyState::Watchdog]);
        tokio::time::sleep(timeout / 4).await;
    }
}

fn notify(state: &[NotifyState]) {
    if let Err(error) = sd_notify::notify(state) {
        tracing::warn!(%error, "cannot notify the service manager");
    }
}
