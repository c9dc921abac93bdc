//! A bridge's settings together with the files that they name.

use std::sync::Arc;

use crate::client::Dialer;
use crate::config::{Bridge, Config, read_password};

#[derive(Debug, thiserror::Error)]
#[error("bridge {name}: {cause}")]
pub struct PlanError {
    name: String,
    cause: String,
}

/// Not `Debug`, so that the password cannot end up in a log.
#[derive(Clone)]
pub struct Plan {
    pub(super) settings: Arc<Bridge>,
    pub(super) dialer: Dialer,
    pub(super) password: Option<Arc<[u8]>>,
}

impl Plan {
    pub fn load_all(config: &Config) -> Result<Vec<Self>, PlanError> {
        let load = |bridge: &Bridge| {
            Self::load(bridge).map_err(|cause| PlanError { name: bridge.name.clone(), cause })
        };
        config.bridges.iter().map(load).collect()
    }

    fn load(settings: &Bridge) -> Result<Self, String> {
        let dialer = Dialer::new(settings.url.clone(), &settings.tls);
        Ok(Self {
            dialer: dialer.map_err(|error| error.to_string())?,
            password: settings.password_file.as_deref().map(read_password).transpose()?,
            settings: Arc::new(settings.clone()),
        })
    }
}
