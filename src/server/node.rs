//! One node of a cluster: its listeners and its API stay, and its broker comes and goes with the lead.

use std::error::Error;
use std::io;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Instant;

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use tokio::sync::watch;

use super::links::Links;
use super::service::Service;
use super::{Failure, Files, StartError};
use crate::admin::Admin;
use crate::auth::Auth;
use crate::config::Config;
use crate::health::Health;
use crate::nats::{Access, Driver, Order};
use crate::net::{Carrier, Listener};
use crate::store::{Recovered, Store};

/// Dropping it stops it, and a leader hands over first.
pub(super) struct Node {
    driver: Driver,
    host: Arc<Host>,
    thread: Option<JoinHandle<()>>,
}

impl Node {
    pub fn start(
        config: Config,
        access: Access,
        files: Files,
        listeners: Vec<Listener>,
        failure: Failure,
        start_admin: impl FnOnce(Driver) -> io::Result<Arc<Admin>>,
    ) -> Result<Self, StartError> {
        // A mistake in these must show now, and not when the leader has failed.
        Auth::load(&config.auth).map_err(io::Error::other)?;
        let (driver, orders) = Driver::start(&config, access, false)?;
        let started = Links::open(&config, driver.directory()).and_then(|links| {
            let admin = start_admin(driver.clone())?;
            links.iter().for_each(|links| admin.reach_leader_by(links.leader_access()));
            let host = Arc::new(Host {
                config: ArcSwap::from_pointee(config),
                role: Mutex::new((files, Role::Changing)),
                health: watch::Sender::default(),
                driver: driver.clone(),
                listeners,
                links,
                admin,
                failure,
            });
            host.stand_by()?;
            let (there, thread) =
                (host.clone(), thread::Builder::new().name("cluster-role".into()));
            Ok((host, thread.spawn(move || there.obey(&orders))?))
        });
        let (host, thread) = started.inspect_err(|_| driver.stop())?;
        Ok(Self { driver, host, thread: Some(thread) })
    }

    pub fn admin(&self) -> Arc<Admin> {
        self.host.admin.clone()
    }

    pub fn config(&self) -> Arc<Config> {
        self.host.config.load_full()
    }

    pub fn reload(&self, config: Config, files: Files) -> Result<(), Box<dyn Error>> {
        self.host.reload(config, files)
    }

    pub async fn respond(&self) {
        self.driver.respond().await;
        let mut current = self.host.health.subscribe();
        let Some(health) = current.borrow_and_update().clone() else { return };
        tokio::select! {
            () = health.respond() => {}
            // The threads of a broker that has stopped never answer.
            _ = current.changed() => {}
        }
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.driver.stop();
        self.thread.take().map(JoinHandle::join);
    }
}

/// Who takes the listeners' connections. While it changes they wait in the kernel.
enum Role {
    Standby(Carrier),
    Leader(Service),
    Changing,
}

/// What outlasts a change of role.
struct Host {
    config: ArcSwap<Config>,
    /// Held through a change of role or a reload. The files are those of the last reload that
    /// succeeded, so that a certificate which is being replaced cannot keep a node from leading.
    role: Mutex<(Files, Role)>,
    health: watch::Sender<Option<Arc<Health>>>,
    driver: Driver,
    listeners: Vec<Listener>,
    links: Option<Links>,
    admin: Arc<Admin>,
    failure: Failure,
}

impl Host {
    fn obey(&self, orders: &mpsc::Receiver<Order>) {
        for order in orders {
            let outcome = match order {
                Order::Lead(store, recovered) => {
                    self.lead(store, recovered).map_err(|error| format!("cannot lead: {error}"))
                }
                Order::StepDown => self.stand_by().map_err(|it| format!("cannot stand by: {it}")),
                Order::End(outcome) => outcome.map_err(|halt| halt.to_string()),
            };
            if let Err(cause) = outcome {
                _ = self.failure.set(cause);
            }
        }
        let role = std::mem::replace(&mut self.role.lock().1, Role::Changing);
        self.retire(role);
    }

    fn lead(&self, store: Arc<Store>, recovered: Recovered) -> io::Result<()> {
        let (started, (files, role)) = (Instant::now(), &mut *self.role.lock());
        *role = Role::Changing;
        let config = Config::clone(&self.config.load());
        let opened =
            Service::start(config, files.clone(), (store, recovered), self.failure.clone());
        let mut service = opened.inspect_err(|_| self.driver.broker_stopped())?;
        self.driver.broker_opened(service.parts.broker.now());
        let served = self.sockets().and_then(|sockets| service.serve(sockets));
        self.admin.attach(service.parts.clone());
        let serve_nodes = |links| service.serve_nodes(links, &self.admin);
        let served = served.and_then(|()| self.links.iter().try_for_each(serve_nodes));
        self.health.send_replace(Some(service.parts.health.clone()));
        *role = Role::Leader(service);
        served.inspect(|()| tracing::info!(took = ?started.elapsed(), "serving as the leader"))
    }

    /// Takes new clients before it ends those that it has, so that they need not wait to be sent on.
    fn stand_by(&self) -> io::Result<()> {
        let (files, role) = &mut *self.role.lock();
        let standby = self.carry(files);
        let (standby, outcome) =
            standby.map_or_else(|it| (Role::Changing, Err(it)), |it| (it, Ok(())));
        self.retire(std::mem::replace(role, standby));
        outcome.inspect(|()| tracing::info!("standing by"))
    }

    fn carry(&self, files: &Files) -> io::Result<Role> {
        let (config, certificates) =
            (Config::clone(&self.config.load()), files.certificates.clone());
        let route = self.links.as_ref().map(Links::route);
        Carrier::start(self.sockets()?, config, certificates, route).map(Role::Standby)
    }

    fn retire(&self, role: Role) {
        let Role::Leader(mut service) = role else { return };
        self.health.send_replace(None);
        self.admin.detach();
        if let Err(error) = service.stop() {
            // That is how it goes when the lead is lost. None of it was acknowledged.
            tracing::debug!(%error, "the last commit failed");
        }
        self.driver.broker_stopped();
    }

    fn reload(&self, config: Config, new_files: Files) -> Result<(), Box<dyn Error>> {
        let (files, role) = &mut *self.role.lock();
        match role {
            Role::Leader(service) => service.reload(config.clone(), new_files.clone())?,
            Role::Standby(carrier) => {
                Auth::load(&config.auth)?;
                carrier.reload(config.clone(), new_files.certificates.clone());
            }
            Role::Changing => _ = Auth::load(&config.auth)?,
        }
        *files = new_files;
        self.driver.reload(&config);
        self.admin.set_public_metrics(config.admin.public_metrics);
        self.config.store(config.into());
        Ok(())
    }

    fn sockets(&self) -> io::Result<Vec<Listener>> {
        self.listeners.iter().map(Listener::try_clone).collect()
    }
}
