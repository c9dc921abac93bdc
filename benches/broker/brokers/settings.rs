//! Each broker's configuration file. divvy runs on its defaults, and the peers with their queue
//! and in-flight limits lifted, so that they show their best speed.

use std::net::SocketAddr;
use std::path::Path;
use std::{fs, io};

use super::Kind;
use super::credentials::{ACL_FILE, CERTIFICATE_FILE, KEY_FILE, PASSWORD_FILE};
use crate::generator::{SHARE_NAME, TOPIC_ROOT};

pub const DIVVY_FILE: &str = "divvy.toml";
pub const DATA_FOLDER: &str = "data";

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Transport {
    #[default]
    Tcp,
    Tls,
    WebSocket,
}

/// What a workload needs of its broker.
#[derive(Clone, Copy, Default)]
pub struct Setup {
    pub transport: Transport,
    /// For TLS: a P-256 certificate and X25519. Otherwise P-384, which is slow in OpenSSL 3.0.
    pub has_small_curves: bool,
    /// For TLS in a cluster: clients show a certificate, the same as the server's.
    pub has_client_certificates: bool,
    /// Entries in the password file. With none, clients are anonymous.
    pub users: usize,
    /// Rules in the ACL file for each of those users. With none, there is no such file.
    pub rules_per_user: usize,
    /// divvy's strategy for the share group.
    pub strategy: Option<&'static str>,
    /// More of divvy's configuration, as dotted keys.
    pub keys: &'static str,
    /// A broker to forward all traffic to.
    pub hub: Option<SocketAddr>,
}

pub struct Settings<'a> {
    pub setup: &'a Setup,
    pub home: &'a Path,
    pub address: SocketAddr,
    /// For a second listener, which no client uses.
    pub spare_address: SocketAddr,
    pub threads: usize,
    pub extra_toml: &'a str,
}

impl Settings<'_> {
    /// Writes the file, and returns the arguments that start the broker with it.
    pub fn write(&self, kind: Kind) -> io::Result<Vec<String>> {
        let (arguments, name, lines) = match kind {
            Kind::Divvy => (&["serve", "--config"][..], DIVVY_FILE, self.divvy()),
            Kind::Flashmq => (&["-c"][..], "flashmq.conf", self.flashmq()),
            Kind::Mosquitto => (&["-c"][..], "mosquitto.conf", self.mosquitto()),
        };
        fs::write(self.path(name), lines.join("\n") + "\n")?;
        Ok(arguments.iter().map(ToString::to_string).chain([self.path(name)]).collect())
    }

    fn path(&self, name: &str) -> String {
        self.home.join(name).display().to_string()
    }

    /// The keys and files for logins. FlashMQ puts `mosquitto_` before these keys.
    fn login_files(&self) -> impl Iterator<Item = (&'static str, String)> {
        let passwords = (self.setup.users > 0).then(|| ("password_file", self.path(PASSWORD_FILE)));
        let rules = (self.setup.rules_per_user > 0).then(|| ("acl_file", self.path(ACL_FILE)));
        passwords.into_iter().chain(rules)
    }

    fn divvy(&self) -> Vec<String> {
        let mut lines = vec![
            format!("data_dir = '{DATA_FOLDER}'"),
            self.setup.keys.into(),
            self.extra_toml.into(),
            format!("[admin]\nbind = '{}'", self.spare_address),
            format!("[[listener]]\nbind = '{}'", self.address),
        ];
        match self.setup.transport {
            Transport::Tcp => {}
            Transport::Tls => {
                lines.push(format!("tls = {{ cert = '{CERTIFICATE_FILE}', key = '{KEY_FILE}' }}"));
            }
            Transport::WebSocket => lines.push("websocket = true".into()),
        }
        lines.extend((self.setup.users > 0).then(|| "[auth]".into()));
        lines.extend(self.login_files().map(|(key, path)| format!("{key} = '{path}'")));
        if let Some(strategy) = self.setup.strategy {
            lines.push(format!("[[group]]\nname = '{SHARE_NAME}'\nstrategy = '{strategy}'"));
        }
        lines.extend(self.setup.hub.map(|hub| {
            format!(
                "[[bridge]]\nname = 'hub'\nurl = '{hub}'\nout = [{{ filter = '{TOPIC_ROOT}/#' }}]"
            )
        }));
        lines
    }

    fn flashmq(&self) -> Vec<String> {
        let mut lines = vec![
            format!("allow_anonymous {}", self.setup.users == 0),
            format!("thread_count {}", self.threads),
            format!("storage_dir {}", self.home.display()),
            "log_level error".into(),
            "max_qos_msg_pending_per_client 65535".into(),
            "max_qos_bytes_pending_per_client 1000000000".into(),
            "client_max_write_buffer_size 268435456".into(),
        ];
        lines.extend(self.login_files().map(|(key, path)| format!("mosquitto_{key} {path}")));
        lines.extend([
            "listen {\ninet_protocol ip4\ntcp_nodelay true".into(),
            format!("inet4_bind_address {}\nport {}", self.address.ip(), self.address.port()),
            match self.setup.transport {
                Transport::Tcp => "protocol mqtt".into(),
                Transport::Tls => self.certificate("protocol mqtt\nfullchain", "privkey"),
                Transport::WebSocket => "protocol websockets".into(),
            },
            "}".into(),
        ]);
        if let Some(hub) = self.setup.hub {
            lines.extend([
                format!("bridge {{\naddress {}\nport {}", hub.ip(), hub.port()),
                format!("protocol_version mqtt5\ntcp_nodelay true\npublish {TOPIC_ROOT}/# 1\n}}"),
            ]);
        }
        lines
    }

    fn mosquitto(&self) -> Vec<String> {
        let mut lines = vec![
            format!("allow_anonymous {}", self.setup.users == 0),
            // Matters only under root, where it would become a user who cannot read its folder.
            "user root".into(),
            format!("persistence true\npersistence_location {}/", self.home.display()),
            "log_type error".into(),
            "set_tcp_nodelay true".into(),
            "max_inflight_messages 0".into(),
            "max_queued_messages 1000000".into(),
        ];
        lines.extend(self.login_files().map(|(key, path)| format!("{key} {path}")));
        lines.push(format!("listener {} {}", self.address.port(), self.address.ip()));
        match self.setup.transport {
            Transport::Tcp => {}
            Transport::Tls => lines.push(self.certificate("certfile", "keyfile")),
            Transport::WebSocket => {
                lines.push("protocol websockets\nsocket_domain ipv4".into());
                // Version 2.0.11 does not start without a plain listener.
                lines.push(format!(
                    "listener {} {}",
                    self.spare_address.port(),
                    self.spare_address.ip()
                ));
            }
        }
        if let Some(hub) = self.setup.hub {
            // Over MQTT 3.1.1, its default. Over MQTT 5, 2.0.11 stalls with these settings.
            lines.push(format!("connection hub\naddress {hub}\ntopic {TOPIC_ROOT}/# out 1"));
        }
        lines
    }

    fn certificate(&self, certificate_key: &str, private_key: &str) -> String {
        let (certificate, key) = (self.path(CERTIFICATE_FILE), self.path(KEY_FILE));
        format!("{certificate_key} {certificate}\n{private_key} {key}")
    }
}
