//! The `[[bridge]]` tables.

use std::path::Path;

use super::certificates;
use super::files::Files;
use super::{Carried, Table};
use crate::config::{Config, ConfigError, Overrides};
use crate::import::conf::{Conf, Section, Setting};
use crate::import::{ImportError, Report};

/// Each is compared with all the others of its bridge.
const MAX_TOPICS: usize = 10_000;

pub(super) fn carry_over(
    conf: &Conf,
    session_ids: &[&str],
    carried: &mut Carried,
    report: &mut Report,
) -> Result<String, ImportError> {
    let mut text = String::new();
    for section in &conf.bridges {
        let Some(connection) = section.get("connection") else { continue };
        let (remote_id, local_id) = client_ids(section, connection.word(), session_ids);
        let (outgoing, incoming) = rules(section, report)?;
        let restriction = section.get("bridge_psk").or(section.if_on("bridge_require_ocsp")?);
        let cause = match restriction {
            Some(setting) => Some(format!("{setting} has no equivalent")),
            None if section.get("start_type").is_some_and(|it| it.word() == "manual") => {
                Some("it was never started, and divvy would start it".into())
            }
            None if outgoing.is_empty() && incoming.is_empty() => Some("it has no topics".into()),
            None => None,
        };
        if let Some(cause) = cause {
            report.leave_off(format!("{connection} {}: {cause}", connection.word()));
            section.dismiss();
            carried.bridge_sessions.insert(local_id, None);
            continue;
        }
        let name = new_name(connection.word(), carried);
        let mut table = Table::new("[[bridge]]");
        table.set("name", &*name);
        table.set("client_id", remote_id);
        set_link(&mut table, (conf, section, connection), &name, &mut carried.files, report)?;
        text += &(table.text() + &list("out", &outgoing) + &list("in", &incoming));
        if section.flag("notifications")? != Some(false) {
            report.note(format!(
                "{connection} {}: the link's state is no longer published, here or at the remote. \
                 `divvy status` and the metrics show it.",
                connection.word()
            ));
        }
        carried.bridge_sessions.insert(local_id, Some(name));
        report.bridges += 1;
    }
    Ok(text)
}

/// At the remote and in Mosquitto itself. Keeping the first keeps what the remote has queued.
fn client_ids(section: &Section, name: &str, session_ids: &[&str]) -> (String, String) {
    let text = |key| section.get(key).map(|setting| setting.text().to_owned());
    // The default has the host's name, and Mosquitto may have run on another host.
    let remote = text("remote_clientid").unwrap_or_else(|| {
        let here = format!("{}.{name}", rustix::system::uname().nodename().to_string_lossy());
        let stored = session_ids.iter().filter_map(|id| id.strip_prefix("local."));
        let stored = Vec::from_iter(stored.filter(|id| id.ends_with(&format!(".{name}"))));
        if let [only] = stored[..] { only.into() } else { here }
    });
    let local = text("local_clientid").unwrap_or_else(|| format!("local.{remote}"));
    (remote, local)
}

fn new_name(old: &str, carried: &Carried) -> String {
    let letters =
        old.chars().map(|it| if it.is_ascii_alphanumeric() || it == '_' { it } else { '-' });
    let base: String = letters.take(56).collect();
    let (mut name, mut number) = (base.clone(), 1);
    while carried.bridge_sessions.values().flatten().any(|taken| *taken == name) {
        number += 1;
        name = format!("{base}-{number}");
    }
    name
}

fn set_link(
    table: &mut Table,
    (conf, section, connection): (&Conf, &Section, &Setting),
    name: &str,
    files: &mut Files,
    report: &mut Report,
) -> Result<(), ImportError> {
    let address = section.get("address").ok_or_else(|| connection.refuse("it has no `address`"))?;
    if address.words().count() > 1 {
        report.note(format!("{address}: only the first is used."));
    }
    let authorities = certificates::authorities(
        conf,
        section.get("bridge_cafile"),
        section.get("bridge_capath"),
    )?;
    let is_tls = section.is_on("bridge_tls_use_os_certs")? || authorities.is_some();
    let (host, port) = address.word().rsplit_once(':').unwrap_or((address.word(), "1883"));
    let host = if host.contains(':') && !host.starts_with('[') {
        format!("[{host}]")
    } else {
        host.into()
    };
    table.set("url", format!("{}://{host}:{port}", if is_tls { "mqtts" } else { "mqtt" }));

    let version = section.get("bridge_protocol_version");
    let is_version_5 = version.is_some_and(|it| it.word() == "mqttv50");
    table.set("protocol", if is_version_5 { "5" } else { "3.1.1" });
    if let Some(setting) = version.filter(|it| it.word() == "mqttv31") {
        report.note(format!("{setting}: the bridge now speaks MQTT 3.1.1."));
    }
    let keep_alive = section.limit("keepalive_interval")?.unwrap_or(60).clamp(5, u16::MAX.into());
    table.set("keep_alive", format!("{keep_alive}s"));
    let expiry = section.limit("bridge_session_expiry_interval")?.filter(|_| is_version_5);
    let expiry = if section.is_on("cleansession")? { Some(0) } else { expiry };
    table.set_some("session_expiry", expiry.map(|it| format!("{}s", it.min(u32::MAX.into()))));

    let user = section.get("remote_username");
    table.set_some("username", user.map(Setting::text));
    if let Some(password) =
        section.get("remote_password").filter(|_| user.is_some() || is_version_5)
    {
        let line = format!("{}\n", password.text());
        table.set("password_file", files.add(&format!("{name}.secret"), line.into(), None));
    }
    if let Some((bundle, source)) = authorities {
        table.set("tls.ca", files.add(&format!("{name}-ca.pem"), bundle, Some(source)));
    }
    if is_tls {
        for (old, new, suffix) in
            [("bridge_certfile", "tls.cert", "pem"), ("bridge_keyfile", "tls.key", "key")]
        {
            if let Some(setting) = section.get(old) {
                table.set(new, files.copy(&format!("{name}.{suffix}"), conf.path(setting)?)?);
            }
        }
        table.set_some("tls.alpn", section.get("bridge_alpn").map(|it| vec![it.text()]));
    }
    Ok(())
}

#[derive(Clone)]
struct Rule<'a> {
    setting: &'a Setting,
    filter: &'a str,
    qos: u8,
    local_prefix: &'a str,
    remote_prefix: &'a str,
}

/// The outgoing and the incoming ones.
fn rules<'a>(
    section: &'a Section,
    report: &mut Report,
) -> Result<(Vec<Rule<'a>>, Vec<Rule<'a>>), ImportError> {
    let (mut outgoing, mut incoming) = (Vec::new(), Vec::new());
    for (setting, count) in section.all("topic").zip(1..) {
        if count > MAX_TOPICS {
            return Err(setting.refuse("the bridge has too many"));
        }
        let (rule, direction) = Rule::parse(setting)?;
        for (way, rules) in [("out", &mut outgoing), ("in", &mut incoming)] {
            if direction != way && direction != "both" {
                continue;
            }
            match rule.refusal(way) {
                Some(cause) => report.leave_off(format!("{setting} ({way}): {cause}")),
                None => rules.push(rule.clone()),
            }
        }
    }
    Ok((outgoing, without_overlaps(incoming, report)))
}

/// divvy refuses incoming rules that overlap. One that another covers is merged into it.
fn without_overlaps<'a>(mut rules: Vec<Rule<'a>>, report: &mut Report) -> Vec<Rule<'a>> {
    // The wider of two comes first.
    rules.sort_by_key(|rule| {
        let levels = rule.filter.split('/');
        (
            !rule.filter.ends_with('#'),
            levels.clone().count(),
            levels.filter(|&it| it != "+").count(),
        )
    });
    let mut kept: Vec<Rule<'a>> = Vec::new();
    for rule in rules {
        let pattern = rule.remote_pattern();
        let overlaps = |it: &&mut Rule<'_>| crate::config::overlap(&it.remote_pattern(), &pattern);
        match kept.iter_mut().find(overlaps) {
            Some(wider) if wider.covers(&rule) => wider.qos = wider.qos.max(rule.qos),
            Some(other) => report.leave_off(format!(
                "{} (in): it overlaps {}, so messages would come twice",
                rule.setting, other.setting
            )),
            None => kept.push(rule),
        }
    }
    kept
}

impl<'a> Rule<'a> {
    /// `topic PATTERN [DIRECTION [QOS [LOCAL_PREFIX [REMOTE_PREFIX]]]]`. Also returns the direction.
    fn parse(setting: &'a Setting) -> Result<(Self, String), ImportError> {
        let text = setting.text();
        let quoted = text.strip_prefix('"').and_then(|rest| rest.split_once('"'));
        let (mut filter, rest) = quoted.or(text.split_once([' ', '\t'])).unwrap_or((text, ""));
        let mut words = rest.split_ascii_whitespace().take_while(|word| !word.starts_with('#'));
        let direction = words.next().unwrap_or("out").to_ascii_lowercase();
        let qos = words.next().map_or(Some(0), |word| word.parse().ok().filter(|&qos| qos <= 2));
        let (Some(qos), "in" | "out" | "both") = (qos, &*direction) else {
            return Err(setting.refuse("expected a pattern, then in, out or both, then a QoS"));
        };
        let mut prefix = || words.next().filter(|&word| word != "\"\"").unwrap_or_default();
        let (mut local_prefix, mut remote_prefix) = (prefix(), prefix());
        // With no pattern the prefixes are two whole topics. divvy needs an end that they share.
        if filter.is_empty() {
            let mut ends = local_prefix.char_indices().map(|(start, _)| &local_prefix[start..]);
            filter = ends.find(|&end| remote_prefix.ends_with(end)).unwrap_or_default();
            local_prefix = &local_prefix[..local_prefix.len() - filter.len()];
            remote_prefix = &remote_prefix[..remote_prefix.len() - filter.len()];
        }
        Ok((Self { setting, filter, qos, local_prefix, remote_prefix }, direction))
    }

    /// Why the configuration would not take it, or would take it for something else.
    fn refusal(&self, way: &str) -> Option<String> {
        if self.filter.is_empty() {
            return Some("divvy changes only the start of a topic".into());
        } else if way == "out" && self.filter.starts_with("$queue/") {
            return Some("$queue/ names a share group in divvy".into());
        }
        let rules = list(way, std::slice::from_ref(self));
        let text = format!("data_dir = '.'\n[[bridge]]\nname = 'a'\nurl = 'mqtt://a'\n{rules}");
        match Config::parse(&text, Path::new(""), &Overrides::default()).err()? {
            ConfigError::Invalid { message, .. } => Some(message),
            other => Some(other.to_string()),
        }
    }

    fn remote_pattern(&self) -> String {
        format!("{}{}", self.remote_prefix, self.filter)
    }

    /// Whether it carries all that `other`, which it overlaps, carries, and to the same topics.
    fn covers(&self, other: &Self) -> bool {
        let mut others = other.filter.split('/');
        let is_covered = |level| match (level, others.next()) {
            ("#", _) => true,
            (_, None | Some("#")) => false,
            (level, Some(other)) => level == "+" || level == other,
        };
        (self.local_prefix, self.remote_prefix) == (other.local_prefix, other.remote_prefix)
            && self.filter.split('/').all(is_covered)
    }
}

fn list(key: &str, rules: &[Rule<'_>]) -> String {
    let quote = |text: &str| serde_json::Value::from(text);
    let line = |rule: &Rule<'_>| {
        let prefixes = [("local", rule.local_prefix), ("remote", rule.remote_prefix)].into_iter();
        let prefixes = prefixes.filter(|(_, prefix)| !prefix.is_empty());
        let prefixes: String =
            prefixes.map(|(side, it)| format!(", {side}_prefix = {}", quote(it))).collect();
        format!("    {{ filter = {}, qos = {}{prefixes} }},\n", quote(rule.filter), rule.qos)
    };
    let lines: String = rules.iter().map(line).collect();
    if rules.is_empty() { lines } else { format!("{key} = [\n{lines}]\n") }
}
