//! Which settings a running broker can change.

use super::{Config, ConfigError, Listener};

impl Config {
    /// A listener that waits for a restart keeps its `allow_anonymous`, which was chosen for the
    /// old `[auth]`. Under the new one it might let anyone do anything.
    pub fn check_replaces(&self, running: &Config) -> Result<(), ConfigError> {
        let count = |config: &Config, old| {
            config.listeners.iter().filter(|listener| is_same_socket(listener, old)).count()
        };
        match running.listeners.iter().find(|&old| count(self, old) < count(running, old)) {
            Some(old) if self.auth != running.auth => Err(ConfigError::StaleListener(old.bind)),
            _ => Ok(()),
        }
    }

    /// Takes from `running` whatever only a restart can change, and names the keys that differed.
    pub fn postpone_restart_only(&mut self, running: &Config) -> Vec<&'static str> {
        self.admin.optional = running.admin.optional;
        // New certificates are taken up, but a socket goes on speaking TLS or not.
        let switches_tls = self.admin.tls.is_some() != running.admin.tls.is_some();
        let changes = [
            ("data_dir", keep(&mut self.data_dir, &running.data_dir)),
            ("listener", keep_sockets(&mut self.listeners, &running.listeners)),
            ("admin.bind", keep(&mut self.admin.bind, &running.admin.bind)),
            ("admin.tls", switches_tls && keep(&mut self.admin.tls, &running.admin.tls)),
            ("cluster", keep(&mut self.cluster, &running.cluster)),
            ("log.format", keep(&mut self.log.format, &running.log.format)),
        ];
        changes.into_iter().filter_map(|(key, differed)| differed.then_some(key)).collect()
    }
}

fn keep<T: Clone + PartialEq>(wanted: &mut T, running: &T) -> bool {
    std::mem::replace(wanted, running.clone()) != *running
}

fn is_same_socket(one: &Listener, other: &Listener) -> bool {
    let kind = |listener: &Listener| (listener.bind, listener.scheme(), listener.proxy_protocol);
    kind(one) == kind(other)
}

/// Each running listener keeps its place, and takes new settings if the file still has it.
fn keep_sockets(wanted: &mut Vec<Listener>, running: &[Listener]) -> bool {
    let mut unmatched = std::mem::take(wanted);
    let has_same_count = unmatched.len() == running.len();
    for old in running {
        let position = unmatched.iter().position(|new| is_same_socket(new, old));
        wanted.push(position.map_or_else(|| old.clone(), |position| unmatched.remove(position)));
    }
    !has_same_count || !unmatched.is_empty()
}
