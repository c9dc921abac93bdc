//! Starting, reloading and stopping the whole broker, alone or as a `node` of a cluster.

mod links;
mod node;
mod seed;
mod service;

use std::error::Error;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use tokio::sync::{SetOnce, mpsc};

use self::node::Node;
#[doc(hidden)]
pub use self::seed::seed;
use self::service::Service;
use crate::admin::{self, Admin, Reloads};
pub use crate::admin::{ReloadOutcome, ReloadRequest};
pub use crate::bridge::PlanError;
use crate::bridge::{Bridges, Plan};
use crate::broker::Broker;
use crate::clock::WallTime;
use crate::config::Config;
use crate::nats::Access;
pub use crate::nats::AccessError;
use crate::net::Certificates;
pub use crate::net::link::CredentialsError;
pub use crate::net::tls::TlsError;
pub use crate::net::{BindError, Listener, bind};
pub use crate::store::OpenError;
use crate::store::{self, Folder, Store};

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Store(#[from] OpenError),
    #[error(transparent)]
    Tls(#[from] TlsError),
    #[error(transparent)]
    Bridge(#[from] PlanError),
    #[error(transparent)]
    Nats(#[from] AccessError),
    #[error(transparent)]
    Link(#[from] CredentialsError),
    #[error(transparent)]
    Bind(#[from] BindError),
    #[error("cannot start: {0}")]
    Io(#[from] io::Error),
}

#[derive(Debug, thiserror::Error)]
#[error("the last commit failed, so some messages may be delivered again: {0}")]
pub struct StopError(io::Error);

/// Why the server cannot go on, once that is so.
type Failure = Arc<SetOnce<String>>;

/// What a configuration names, read and checked.
#[derive(Clone)]
struct Files {
    certificates: Certificates,
    admin_certificate: admin::Certificate,
    plans: Vec<Plan>,
}

impl Files {
    fn load(config: &Config) -> Result<Self, StartError> {
        Ok(Self {
            certificates: Certificates::load(&config.listeners)?,
            admin_certificate: admin::Certificate::load(&config.admin)?,
            plans: Plan::load_all(config)?,
        })
    }
}

/// A running broker, with its own threads. Dropping it stops it.
pub struct Server {
    // Declared first, so that the API stops before the broker does.
    admin: Option<Arc<Admin>>,
    mode: Mode,
    addresses: Vec<SocketAddr>,
    failure: Failure,
    reloads: Arc<Reloads>,
}

enum Mode {
    Alone(Service),
    Clustered(Node),
}

impl Server {
    /// Recovers what is stored in `config.data_dir`, then serves on `listeners`. A node of a cluster
    /// starts as a standby, and has a broker whenever it leads.
    pub fn start(config: Config, listeners: Vec<Listener>) -> Result<Self, StartError> {
        let (files, failure, reloads) = (Files::load(&config)?, Failure::default(), Arc::default());
        let certificate = files.admin_certificate.clone();
        let start_admin = |backing| {
            Admin::start(&config, backing, Arc::clone(&reloads), certificate).map(Arc::new)
        };
        let addresses = listeners.iter().map(|listener| listener.address).collect();
        let announced = Vec::from_iter(listeners.iter().map(|it| (it.address, it.index)));
        let (admin, mode) = match &config.cluster {
            None => {
                let options =
                    store::Options { max_size: config.storage.max_size, ..Default::default() };
                let opened = Store::open(Folder::open(&config.data_dir)?, options)?;
                let mut service = Service::start(config.clone(), files, opened, failure.clone())?;
                let admin = start_admin(admin::Backing::Broker(service.parts.clone()))?;
                service.serve(listeners)?;
                (admin, Mode::Alone(service))
            }
            Some(cluster) => {
                let (access, failure) = (Access::load(cluster)?, failure.clone());
                let start_admin = |driver| start_admin(admin::Backing::Cluster(driver));
                let node =
                    Node::start(config.clone(), access, files, listeners, failure, start_admin)?;
                (node.admin(), Mode::Clustered(node))
            }
        };
        for (address, index) in announced {
            tracing::info!(%address, scheme = %config.listeners[index].scheme(), "listening");
        }
        Ok(Self { admin: Some(admin), mode, addresses, failure, reloads })
    }

    /// Puts `config` and the files that it names in force, or on an error changes nothing.
    /// Returns the keys whose change has to wait for a restart. Blocks.
    pub fn reload(&self, mut config: Config) -> Result<Vec<&'static str>, Box<dyn Error>> {
        let running = match &self.mode {
            Mode::Alone(service) => Arc::clone(&service.parts.broker.context.config()),
            Mode::Clustered(node) => node.config(),
        };
        config.check_replaces(&running)?;
        let postponed = config.postpone_restart_only(&running);
        let files = Files::load(&config)?;
        let certificate = files.admin_certificate.clone();
        match &self.mode {
            Mode::Alone(service) => service.reload(config, files)?,
            Mode::Clustered(node) => node.reload(config, files)?,
        }
        if let Some(admin) = &self.admin {
            admin.set_certificate(certificate);
        }
        Ok(postponed)
    }

    /// The reloads that are asked for through the API. Unless this is held, they are refused.
    pub fn reload_requests(&self) -> mpsc::Receiver<ReloadRequest> {
        self.reloads.requests()
    }

    /// Tells the metrics how a reload went, also one that failed before [`Server::reload`].
    pub fn record_reload(&self, has_succeeded: bool) {
        self.reloads.record(WallTime::now(), has_succeeded);
    }

    /// Resolves once the housekeeping, reading and network threads have all shown that they work.
    pub async fn respond(&self) {
        match &self.mode {
            Mode::Alone(service) => service.parts.health.respond().await,
            Mode::Clustered(node) => node.respond().await,
        }
    }

    /// Where the listeners are bound.
    pub fn addresses(&self) -> &[SocketAddr] {
        &self.addresses
    }

    /// Where the API, metrics and dashboard are. `None` if the default port was taken.
    pub fn admin_address(&self) -> Option<SocketAddr> {
        self.admin.as_ref()?.address()
    }

    #[doc(hidden)]
    pub fn broker(&self) -> &Arc<Broker> {
        &self.service().parts.broker
    }

    #[doc(hidden)]
    pub fn bridges(&self) -> &Bridges {
        &self.service().parts.bridges
    }

    /// For tests.
    fn service(&self) -> &Service {
        let Mode::Alone(service) = &self.mode else { panic!("a node's broker comes and goes") };
        service
    }

    /// Resolves if the disk fails, or a node cannot stay in its cluster. Nothing is acknowledged
    /// from then on, so the caller should stop.
    pub async fn failure(&self) -> &str {
        self.failure.wait().await
    }

    /// Tells every client, and stores what is not stored yet. A leader hands over.
    pub fn stop(mut self) -> Result<(), StopError> {
        self.admin.take();
        match &mut self.mode {
            Mode::Alone(service) => service.stop().map_err(StopError),
            Mode::Clustered(_) => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;
    use std::sync::mpsc;

    use super::*;
    use crate::config::Overrides;

    #[test]
    fn healthz_fails_while_a_network_thread_is_stuck() {
        let folder = tempfile::tempdir().unwrap();
        let overrides = Overrides { data_dir: Some(folder.path().into()), ..Overrides::default() };
        let config = Config::parse("admin.bind = '127.0.0.1:0'", Path::new(""), &overrides);
        let server = Server::start(config.unwrap(), Vec::new()).unwrap();
        let url = format!("http://{}/healthz", server.admin_address().unwrap());
        let agent = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build();
        let agent = agent.new_agent();
        let status = || agent.get(&url).call().unwrap().status();

        let (release, released) = mpsc::channel::<()>();
        let threads = server.service().network_threads();
        threads.last().unwrap().spawn(async move { released.recv() });
        assert_eq!(status(), 503);
        drop(release);
        assert_eq!(status(), 200);
    }
}
