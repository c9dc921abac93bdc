//! Which settings a running broker can change.

use super::{Config, Listener};

impl Config {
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
            ("log.format", keep(&mut self.log.format, &running.log.format)),
        ];
        changes.into_iter().filter_map(|(key, differed)| differed.then_some(key)).collect()
    }
}

fn keep<T: Clone + PartialEq>(wanted: &mut T, running: &T) -> bool {
    std::mem::replace(wanted, running.clone()) != *running
}

/// Each running listener keeps its place, and takes new settings if the file still has it.
fn keep_sockets(wanted: &mut Vec<Listener>, running: &[Listener]) -> bool {
    let kind = |listener: &Listener| (listener.bind, listener.scheme(), listener.proxy_protocol);
    let mut unmatched = std::mem::take(wanted);
    let has_same_count = unmatched.len() == running.len();
    for old in running {
        let position = unmatched.iter().position(|new| kind(new) == kind(old));
        wanted.push(position.map_or_else(|| old.clone(), |position| unmatched.remove(position)));
    }
    !has_same_count || !unmatched.is_empty()
}
