//! What a node with `cluster.bind` needs to be either end of a link.

use std::io;
use std::sync::Arc;

use tokio::runtime::Handle;
use tokio::sync::watch;

use super::StartError;
use crate::admin::{Admin, LeaderAccess, NodeStream, Opening};
use crate::cluster::Directory;
use crate::config::{Cluster, Config};
use crate::net::link::{Credentials, Dialer, Downlinks};
use crate::net::{Listener, Reception, Route, bind_for_nodes};

pub(super) struct Links {
    cluster: Cluster,
    credentials: Credentials,
    /// Bound also on a standby, so that a node which hears of the new leader early waits there.
    socket: Listener,
    directory: watch::Receiver<Directory>,
    route: Arc<Route>,
}

impl Links {
    /// `None` without `cluster.bind`.
    pub fn open(
        config: &Config,
        directory: watch::Receiver<Directory>,
    ) -> Result<Option<Self>, StartError> {
        let Some(cluster @ Cluster { link: Some(link), .. }) = &config.cluster else {
            return Ok(None);
        };
        let credentials = Credentials::load(&link.proof)?;
        let socket = bind_for_nodes(link.bind, config)?;
        let route = Route::new(Dialer::new(cluster, credentials.clone()), directory.clone());
        Ok(Some(Self { cluster: cluster.clone(), credentials, socket, directory, route }))
    }

    pub fn route(&self) -> Arc<Route> {
        self.route.clone()
    }

    pub fn leader_access(&self) -> Arc<dyn LeaderAccess> {
        Arc::new(self.route())
    }

    pub fn accept(
        &self,
        reception: Arc<Reception>,
        admin: &Arc<Admin>,
        threads: Vec<Handle>,
    ) -> io::Result<Arc<Downlinks>> {
        let (credentials, directory, admin) =
            (self.credentials.clone(), self.directory.clone(), admin.clone());
        let serve_admin = Box::new(move |node: &str, channel| admin.serve_node(node, channel));
        let downlinks =
            Downlinks::new(reception, &self.cluster, credentials, directory, serve_admin);
        downlinks.serve(self.socket.try_clone()?, threads).map(|()| downlinks)
    }
}

impl LeaderAccess for Arc<Route> {
    fn is_ready(&self) -> bool {
        Route::is_ready(self)
    }

    fn open(&self) -> Opening {
        let route = self.clone();
        Box::pin(async move { Ok(Box::new(route.open_admin().await?) as Box<dyn NodeStream>) })
    }
}
