//! The tables `[limits]` and `[log]`.

use super::Table;
use crate::import::conf::{Conf, Setting};
use crate::import::{ImportError, Report};
use crate::protocol::MAX_PACKET_SIZE;

/// What a topic and properties may add to a payload that is at `message_size_limit`.
const HEADER_ALLOWANCE: u64 = 4096;

pub(super) fn carry_over(conf: &Conf, report: &mut Report) -> Result<String, ImportError> {
    let (broker, mut limits) = (&conf.broker, Table::new("[limits]"));
    let payload = broker.limit("message_size_limit")?.map(|size| size + HEADER_ALLOWANCE);
    let packet = broker.limit("max_packet_size")?.into_iter().chain(payload).min();
    limits.set_some("max_packet_size", packet.map(|size| size.min(MAX_PACKET_SIZE as u64)));
    if let Some(setting) = broker.get("message_size_limit").filter(|_| payload.is_some()) {
        report.note(format!(
            "{setting} became limits.max_packet_size, with {HEADER_ALLOWANCE} bytes more for the \
             topic and properties."
        ));
    }
    let connections = [broker.limit("global_max_connections")?, listeners_total(conf)?];
    limits.set_some("max_connections", connections.into_iter().flatten().min());
    limits.set_some("max_sessions", broker.limit("global_max_clients")?);
    let seconds = |count: u64| format!("{count}s");
    limits.set_some("max_keep_alive", broker.limit("max_keepalive")?.map(seconds));
    let expiry = broker.get("persistent_client_expiration").map(duration).transpose()?;
    limits.set_some("max_session_expiry", expiry.map(seconds));

    let mut log = Table::new("[log]");
    log.set_some("level", log_level(conf));
    Ok(limits.text() + &log.text())
}

/// The sum of the listeners' limits, if each has one.
fn listeners_total(conf: &Conf) -> Result<Option<u64>, ImportError> {
    let default = Some(&conf.default_listener).filter(|it| it.first().is_some());
    let sections = Vec::from_iter(conf.listeners.iter().chain(default));
    let limits = sections.iter().map(|section| section.limit("max_connections"));
    let limits: Vec<_> = limits.collect::<Result<_, _>>()?;
    // With several listeners the total does not hold each to its own.
    for (section, _) in sections.iter().zip(&limits).filter(|it| it.1.is_some() && limits.len() > 1)
    {
        section.all("max_connections").for_each(Setting::leave_unused);
    }
    let total = limits.into_iter().try_fold(0u64, |sum, limit| Some(sum.saturating_add(limit?)));
    Ok(total.filter(|&total| total > 0))
}

/// In seconds.
fn duration(setting: &Setting) -> Result<u64, ImportError> {
    const DAY: u64 = 86_400;
    let units =
        [('s', 1), ('h', 3600), ('d', DAY), ('w', 7 * DAY), ('m', 30 * DAY), ('y', 365 * DAY)];
    let seconds = units.into_iter().find_map(|(unit, seconds)| {
        setting.word().strip_suffix(unit)?.parse::<u64>().ok()?.checked_mul(seconds)
    });
    let seconds = seconds.filter(|&seconds| seconds > 0).map(|it| it.min(u32::MAX.into()));
    seconds.ok_or_else(|| setting.refuse("expected a number and one of s, h, d, w, m and y"))
}

/// The level that shows the most detailed `log_type`.
fn log_level(conf: &Conf) -> Option<&'static str> {
    let rank = |setting: &Setting| match setting.word() {
        "none" | "error" => 0,
        "warning" => 1,
        "debug" | "all" => 3,
        _ => 2,
    };
    conf.broker.all("log_type").map(rank).max().map(|rank| ["error", "warn", "info", "debug"][rank])
}
