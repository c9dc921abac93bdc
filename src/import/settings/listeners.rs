//! The `[[listener]]` tables and `[auth]`. A listener that would admit more than it did is left off.

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};

use super::certificates;
use super::files::Files;
use super::logins::{self, Certificate, Logins, Source};
use super::{Carried, Table};
use crate::import::conf::{self, Conf, Section, Setting};
use crate::import::{ImportError, Report};

struct Listener<'a> {
    /// For the report.
    name: String,
    section: &'a Section,
    port: u16,
    /// As divvy.toml writes them.
    binds: Vec<String>,
    is_ipv6_only: bool,
    logins: Logins,
}

/// A listener as the file names it.
struct Named<'a> {
    name: String,
    section: &'a Section,
    port: u16,
    host: Option<&'a str>,
    /// The file names no listener at all.
    is_unnamed: bool,
}

pub(super) fn carry_over(
    conf: &Conf,
    carried: &mut Carried,
    report: &mut Report,
) -> Result<String, ImportError> {
    let (mut listeners, mut ports) = (Vec::new(), Vec::new());
    for named in find(conf, report)? {
        ports.push(named.port);
        match Listener::read(conf, &named, report)? {
            Ok(listener) => listeners.push(listener),
            Err(cause) => leave_off(&named.name, named.section, &cause, report),
        }
    }
    let listeners = keep_compatible(listeners, report);
    if listeners.is_empty() {
        let causes = report.left_off().join("\n  ");
        return Err(ImportError::Refused(format!("no listener can be carried over:\n  {causes}")));
    }
    let passwords = listeners.iter().find_map(|it| it.logins.passwords.as_ref());
    let acl = listeners.iter().find_map(|it| it.logins.acl.as_ref());
    let ports_of = |is_one: fn(&Logins) -> bool| {
        let those = Vec::from_iter(listeners.iter().filter(|it| is_one(&it.logins)));
        (those.len() < listeners.len()).then(|| BTreeSet::from_iter(those.iter().map(|it| it.port)))
    };
    carried.ports_without_anonymous = ports_of(|logins| !logins.allows_anonymous);
    carried.checking_ports = ports_of(Logins::checks_names).filter(|ports| !ports.is_empty());
    if conf.is_per_listener()? {
        carried.ports_without_acl.extend(ports);
    }
    let mut text = String::new();
    for listener in &listeners {
        let Listener { name, port, logins, .. } = listener;
        text += &listener.tables(conf, &mut carried.files)?;
        report.listeners += 1;
        if logins.acl.is_some() {
            carried.ports_without_acl.remove(port);
        } else if acl.is_some() {
            report.note(format!("{name} had no ACL, and is now under that of the others."));
        }

        if passwords.is_some() && !logins.checks_names() {
            report.note(format!("{name} now checks the password of a client that gives a name."));
        } else if logins.acl.is_some() && !logins.checks_names() {
            report.note(format!(
                "{name} has an ACL but no passwords. Anyone can give a user's name there, which \
                 divvy refuses if certificates name users. Give those users passwords."
            ));
        }
    }
    let mut auth = Table::new("[auth]");
    let mut copy =
        |name, it: &Source| carried.files.add(name, it.bytes.clone(), Some(it.path.clone()));
    auth.set_some("password_file", passwords.map(|it| copy("passwd", it)));
    auth.set_some("acl_file", acl.map(|it| copy("acl", it)));
    Ok(text + &auth.text())
}

fn leave_off(name: &str, section: &Section, cause: &str, report: &mut Report) {
    section.dismiss();
    report.leave_off(format!("{name}: {cause}"));
}

fn find<'a>(conf: &'a Conf, report: &mut Report) -> Result<Vec<Named<'a>>, ImportError> {
    let port = |it: &Setting| it.word().parse::<u16>().map_err(|_| it.refuse("expected a port"));
    let (section, mut found) = (&conf.default_listener, Vec::new());
    let (own_port, host) = (section.get("port"), section.get("bind_address"));
    if let Some(setting) = own_port.or(host) {
        let (name, port) =
            (format!("{setting} {}", setting.word()), own_port.map_or(Ok(1883), port)?);
        found.push(Named { name, section, port, host: host.map(Setting::word), is_unnamed: false });
    } else if conf.listeners.is_empty() {
        report.note(
            "No listener is named, so only this machine is served, as by Mosquitto 2. Version 1.6 \
             served the network: for that, change `bind`."
                .into(),
        );
        let (name, host) = ("the default listener".into(), Some("localhost"));
        found.push(Named { name, section, port: 1883, host, is_unnamed: true });
    } else if let Some(setting) = section.first() {
        let cause = "it comes before any `listener` in its file, and so is for a default listener \
                     that has no `port`";
        leave_off(&setting.to_string(), section, cause, report);
    }
    for section in &conf.listeners {
        let Some(setting) = section.get("listener") else { continue };
        let (name, host) = (format!("{setting} {}", setting.word()), setting.words().nth(1));
        found.push(Named { name, section, port: port(setting)?, host, is_unnamed: false });
    }
    Ok(found)
}

/// The first password file and the first ACL hold for all.
fn keep_compatible<'a>(all: Vec<Listener<'a>>, report: &mut Report) -> Vec<Listener<'a>> {
    let mut kept: Vec<Listener<'a>> = Vec::new();
    for listener in all {
        let Logins { passwords, acl, .. } = &listener.logins;
        let passwords =
            kept.iter().find_map(|it| it.logins.passwords.as_ref()).or(passwords.as_ref());
        let acl = kept.iter().find_map(|it| it.logins.acl.as_ref()).or(acl.as_ref());
        match listener.logins.conflict(passwords, acl) {
            None => kept.push(listener),
            Some(key) => {
                let cause =
                    format!("its {key} is not that of an earlier listener, and divvy has one");
                leave_off(&listener.name, listener.section, &cause, report);
            }
        }
    }
    let is_ipv4 = |bind: &String| !bind.starts_with('[');
    let ipv4_ports =
        Vec::from_iter(kept.iter().filter(|it| it.binds.iter().any(is_ipv4)).map(|it| it.port));
    for listener in kept.extract_if(.., |it| it.is_ipv6_only && !ipv4_ports.contains(&it.port)) {
        let cause = "it served IPv6 only, and divvy's [::] would serve IPv4 too";
        leave_off(&listener.name, listener.section, cause, report);
    }
    kept
}

impl<'a> Listener<'a> {
    /// The inner error is why it is left off.
    fn read(
        conf: &Conf,
        named: &Named<'a>,
        report: &mut Report,
    ) -> Result<Result<Self, String>, ImportError> {
        let &Named { section, port, .. } = named;
        if let Some(setting) = logins::unmatched_restriction(conf, section)? {
            return Ok(Err(format!("{setting} restricts access, and has no equivalent")));
        }
        let logins = Logins::read(conf, section, named.is_unnamed)?;
        let has = |key| section.get(key).is_some();
        let word = |key, default| section.get(key).map_or(default, Setting::word);
        let (is_tls, asks_certificate) =
            (has("certfile"), logins.certificate != Certificate::Unasked);
        let cause = if port == 0 {
            "divvy has no Unix sockets"
        } else if !["mqtt", "websockets"].contains(&word("protocol", "mqtt")) {
            "divvy serves only `mqtt` and `websockets`"
        } else if word("tls_keyform", "pem") != "pem" {
            "divvy reads keys only from files"
        } else if is_tls != has("keyfile") || !is_tls && (has("cafile") || has("capath")) {
            "TLS needs both `certfile` and `keyfile`"
        } else if asks_certificate && !(is_tls && (has("cafile") || has("capath"))) {
            "client certificates need `certfile`, `keyfile` and `cafile`"
        } else if asks_certificate && !section.is_on("require_certificate")? {
            "Mosquitto admits no one with `use_identity_as_username` but no `require_certificate`"
        } else if logins.admits_no_one() {
            "Mosquitto 2 admits no one there, with no `password_file` and no `allow_anonymous \
             true`; add the second if 1.6 served it to everyone"
        } else {
            let name = named.name.clone();
            return Ok(binds(named, word("socket_domain", ""), report).map(
                |(binds, is_ipv6_only)| Self { name, section, port, binds, is_ipv6_only, logins },
            ));
        };
        Ok(Err(cause.into()))
    }

    fn tables(&self, conf: &Conf, files: &mut Files) -> Result<String, ImportError> {
        let (section, mut shared) = (self.section, Table::new(""));
        shared.set("allow_anonymous", self.logins.allows_anonymous);
        if section.get("protocol").is_some_and(|it| it.word() == "websockets") {
            let origins = Vec::from_iter(section.all("websockets_origin").map(Setting::text));
            shared.set("websocket", true);
            shared.set("origins", if origins.is_empty() { vec!["*"] } else { origins });
        }
        shared.set_some("proxy_protocol", section.get("enable_proxy_protocol").map(|_| true));
        if let Some((cert, key)) = section.get("certfile").zip(section.get("keyfile")) {
            let authorities =
                certificates::authorities(conf, section.get("cafile"), section.get("capath"))?;
            let (cert, bundle) =
                (conf.path(cert)?, authorities.as_ref().map_or(&[][..], |it| &it.0));
            let chain = certificates::with_issuers(conf::read(&cert)?, bundle);
            shared.set("tls.cert", files.add("server.pem", chain, Some(cert)));
            shared.set("tls.key", files.copy("server.key", conf.path(key)?)?);
            let certificate = self.logins.certificate;
            if let Some((bundle, source)) =
                authorities.filter(|_| certificate != Certificate::Unasked)
            {
                let bundle = certificates::only_rooted(&bundle);
                shared.set("tls.client_ca", files.add("client-ca.pem", bundle, Some(source)));
                if let Some(list) = section.get("crlfile") {
                    shared.set("tls.crl", files.copy("client.crl", conf.path(list)?)?);
                }
                shared.set("certificate_login", certificate == Certificate::NamesUser);
            }
        }
        let table = |bind: &String| {
            let mut table = Table::new("[[listener]]");
            table.set("bind", &**bind);
            table.text() + &shared.lines
        };
        Ok(self.binds.iter().map(table).collect())
    }
}

/// Its addresses, and whether that is `[::]` without IPv4.
fn binds(
    named: &Named<'_>,
    domain: &str,
    report: &mut Report,
) -> Result<(Vec<String>, bool), String> {
    let (port, mut addresses) = (named.port, Vec::<SocketAddr>::new());
    match (named.host, domain) {
        (Some("localhost"), "") => return Ok((vec![format!("localhost:{port}")], false)),
        (None, "") if has_ipv6() => return Ok((vec![format!("[::]:{port}")], false)),
        (None, "ipv6") => addresses.push((Ipv6Addr::UNSPECIFIED, port).into()),
        (None, _) => addresses.push((Ipv4Addr::UNSPECIFIED, port).into()),
        (Some(host), _) => {
            addresses.extend((host, port).to_socket_addrs().into_iter().flatten());
            addresses.retain(|it| domain.is_empty() || it.is_ipv6() == (domain == "ipv6"));
            addresses.sort();
            addresses.dedup();
            if addresses.is_empty() {
                return Err(format!("{host} has no address"));
            } else if host.parse::<std::net::IpAddr>().is_err() {
                report.note(format!("{} has the addresses that {host} has today.", named.name));
            }
        }
    }
    let is_ipv6_only = addresses.iter().any(|it| it.ip() == Ipv6Addr::UNSPECIFIED);
    Ok((addresses.iter().map(SocketAddr::to_string).collect(), is_ipv6_only))
}

/// Where it is turned off, Mosquitto goes on with IPv4 alone.
fn has_ipv6() -> bool {
    socket2::Socket::new(socket2::Domain::IPV6, socket2::Type::STREAM, None).is_ok()
}
