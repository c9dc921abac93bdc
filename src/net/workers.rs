//! The network threads. Each runs its own single-threaded scheduler, on which all ready reads come
//! before the writes that they cause, so that one write carries many messages.

use std::fmt::Display;
use std::io;
use std::net::SocketAddr;
use std::num::NonZero;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use mio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;
use tokio::task::AbortHandle;
use tokio::task::coop::consume_budget;

use super::Listener;
use super::alarms::ring_alarms;
use super::descriptors::ClientDescriptors;
use super::entrance::{self, Arrival, Destination};
use super::host::Host;
use super::readable::Readable;
use super::rounds::{begin_rounds, end_round};
use super::socket::{Socket, SocketWatcher};
use crate::allocator::{RELEASE_INTERVAL, release_free_memory};
use crate::bucket::Bucket;
use crate::clock::Clock;

/// A busy thread looks for newly ready sockets only this often, which makes for larger batches.
const POLLS_PER_LOOK: u32 = 511;
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

pub(crate) struct Workers {
    runtimes: Vec<Handle>,
    threads: Vec<(oneshot::Sender<()>, JoinHandle<()>)>,
    acceptors: Vec<AbortHandle>,
}

impl Workers {
    /// One thread for each core that the process may use.
    pub fn start(host: Arc<dyn Host>) -> io::Result<Self> {
        let mut workers = Self { runtimes: Vec::new(), threads: Vec::new(), acceptors: Vec::new() };
        for number in 0..thread::available_parallelism().map_or(1, NonZero::get) {
            let (host, of_rounds) = (host.clone(), host.clone());
            let runtime = Builder::new_current_thread()
                .on_thread_park(move || end_round(&*of_rounds))
                .event_interval(POLLS_PER_LOOK)
                .enable_io()
                .enable_time()
                .build()?;
            let (stop, stopped) = oneshot::channel();
            workers.runtimes.push(runtime.handle().clone());
            let thread = thread::Builder::new().name(format!("network-{number}"));
            let sockets = SocketWatcher::new(runtime.handle())?;
            let run = move || runtime.block_on(run_until(stopped, sockets, host.clock()));
            workers.threads.push((stop, thread.spawn(run)?));
        }
        Ok(workers)
    }

    pub fn serve(&mut self, listener: Listener, to: Arc<impl Destination>) -> io::Result<()> {
        let home = &self.runtimes[self.acceptors.len() % self.runtimes.len()];
        let _entered = home.enter();
        let socket = TcpListener::from_std(listener.socket);
        let has_clients = Readable::new(&socket)?;
        let descriptors = ClientDescriptors::measure(&socket)?;
        let acceptor = Acceptor { socket, has_clients, descriptors };
        let acceptor = acceptor.run(listener.index, to, self.runtimes.clone());
        self.acceptors.push(home.spawn(acceptor).abort_handle());
        Ok(())
    }

    pub fn runtimes(&self) -> Vec<Handle> {
        self.runtimes.clone()
    }

    pub fn stop_accepting(&mut self) {
        self.acceptors.drain(..).for_each(|acceptor| acceptor.abort());
    }

    /// Waits until every connection has closed, or for `timeout`.
    pub fn wait_for_connections(&self, timeout: Duration) {
        let start = Instant::now();
        let is_busy = |runtime: &Handle| runtime.metrics().num_alive_tasks() > 0;
        while self.runtimes.iter().any(is_busy) && start.elapsed() < timeout {
            thread::sleep(Duration::from_millis(1));
        }
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        for (stop, thread) in self.threads.drain(..) {
            drop(stop);
            _ = thread.join();
        }
    }
}

async fn run_until(stopped: oneshot::Receiver<()>, sockets: SocketWatcher, clock: &Clock) {
    begin_rounds().await;
    let release_memory = async {
        loop {
            tokio::time::sleep(RELEASE_INTERVAL).await;
            release_free_memory();
        }
    };
    tokio::select! {
        biased;
        () = sockets.run() => {}
        () = ring_alarms(clock) => {}
        _ = stopped => {}
        () = release_memory => {}
    }
}

type Accepted = (TcpStream, SocketAddr);

struct Acceptor {
    socket: TcpListener,
    has_clients: Readable,
    descriptors: ClientDescriptors,
}

impl Acceptor {
    /// Hands connections to the threads in turn.
    async fn run(mut self, listener: usize, to: Arc<impl Destination>, runtimes: Vec<Handle>) {
        let mut bucket = Bucket::default();
        for (thread, runtime) in runtimes.iter().enumerate().cycle() {
            match self.accept_while_open(&*to).await {
                Ok((stream, address)) => {
                    entrance::keep_to_rate(&*to, listener, &mut bucket).await;
                    let arrival = Arrival::new(address, listener, thread, to.host().clock().now());
                    entrance::admit(&to, runtime, Socket::new(stream), arrival);
                }
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                // Out of file descriptors or memory. Those who are connected go on as before.
                Err(error) => pause(error).await,
            }
        }
    }

    async fn accept_while_open(&mut self, to: &impl Destination) -> io::Result<Accepted> {
        loop {
            tokio::select! {
                biased;
                () = to.closed() => to.opened().await,
                accepted = self.accept() => return accepted,
            }
        }
    }

    /// A client that got a spare descriptor waits for an ordinary one, and all others behind it.
    async fn accept(&mut self) -> io::Result<Accepted> {
        consume_budget().await;
        let (mut stream, address) = self.has_clients.take(|| self.socket.accept()).await?;
        while !self.descriptors.contain(&stream) {
            pause("clients have all the open files that `ulimit -n` leaves them").await;
            stream = self.descriptors.renumber(stream);
        }
        Ok((stream, address))
    }
}

pub(super) async fn pause(error: impl Display) {
    tracing::warn!(%error, "cannot accept connections for now");
    tokio::time::sleep(ACCEPT_PAUSE).await;
}
