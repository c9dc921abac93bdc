//! A connection that is made again whenever it is lost.

use std::error::Error;
use std::future::poll_fn;
use std::pin::Pin;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::tell;
use crate::cli::endpoint::Endpoint;
use crate::client::{Backoff, Connection};
use crate::protocol::request::ConnectOptions;

const LONGEST_PAUSE: Duration = Duration::from_secs(5);

type Attempt<'a> = Pin<Box<dyn Future<Output = Result<Connection, Box<dyn Error>>> + 'a>>;

pub struct Link<'a> {
    endpoint: &'a Endpoint,
    options: &'a ConnectOptions<'a>,
    state: State<'a>,
    backoff: Backoff,
    last_connected: Option<Instant>,
}

enum State<'a> {
    Connecting(Attempt<'a>),
    Connected(Box<Connection>),
}

pub enum Event {
    Connected,
    /// Packets may have come.
    Transferred,
    Lost(Box<dyn Error>),
}

impl<'a> Link<'a> {
    pub fn new(endpoint: &'a Endpoint, options: &'a ConnectOptions<'a>) -> Self {
        let state = State::Connecting(Box::pin(endpoint.connect(options)));
        let backoff = Backoff::new(Duration::from_millis(100), LONGEST_PAUSE);
        Self { endpoint, options, state, backoff, last_connected: None }
    }

    pub fn connection(&mut self) -> Option<&mut Connection> {
        match &mut self.state {
            State::Connecting(_) => None,
            State::Connected(connection) => Some(connection),
        }
    }

    /// Fails only if the very first attempt does, which is more likely a mistake than an outage.
    /// Dropping the future loses nothing.
    pub async fn next_event(&mut self, wants_input: bool) -> Result<Event, Box<dyn Error>> {
        loop {
            let attempt = match &mut self.state {
                State::Connecting(attempt) => attempt,
                State::Connected(connection) => {
                    let moved = poll_fn(|task| connection.poll_transfer(task, wants_input)).await;
                    return Ok(
                        moved.map_or_else(|it| Event::Lost(it.into()), |()| Event::Transferred)
                    );
                }
            };
            match attempt.await {
                Ok(connection) => {
                    if self.last_connected.replace(Instant::now()).is_some() {
                        tell(format_args!("connected again"));
                    }
                    self.state = State::Connected(connection.into());
                    return Ok(Event::Connected);
                }
                Err(error) if self.last_connected.is_none() => return Err(error),
                Err(error) => self.reconnect(&*error),
            }
        }
    }

    pub fn reconnect(&mut self, cause: &dyn Error) {
        let has_lasted = self.last_connected.is_some_and(|since| since.elapsed() > LONGEST_PAUSE);
        if has_lasted && self.connection().is_some() {
            self.backoff.reset();
        }
        tell(format_args!("{cause}; trying again"));
        let (endpoint, options, pause) = (self.endpoint, self.options, self.backoff.next_pause());
        self.state = State::Connecting(Box::pin(async move {
            sleep(pause).await;
            endpoint.connect(options).await
        }));
    }

    pub async fn close(self) {
        if let State::Connected(connection) = self.state {
            _ = tokio::time::timeout(LONGEST_PAUSE, connection.close()).await;
        }
    }
}
