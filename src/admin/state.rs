//! What every request can reach, and how it does so without holding up the others.

use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use parking_lot::Mutex;
use tokio::sync::SetOnce;

use super::Parts;
use super::census::Census;
use super::contact::Token;
use super::error::{ApiError, OUTCOME_UNKNOWN};
use super::history::History;
use super::reloads::Reloads;
use super::selections::Selections;
use super::standby::Standby;
use super::trends::Trends;
use crate::bridge::Bridges;
use crate::broker::Broker;
use crate::clock::{Offset, Time};
use crate::health::Health;
use crate::nats::Driver;

/// How long a request waits for a change to be finished and stored.
const PATIENCE: Duration = Duration::from_secs(60);
/// For the last commit of a leader that hands over.
const LAST_PATIENCE: Duration = Duration::from_secs(3);

pub struct Shared {
    pub broker: Arc<Broker>,
    pub bridges: Arc<Bridges>,
    pub health: Arc<Health>,
    pub reloads: Arc<Reloads>,
    pub cluster: Option<Driver>,
    /// Held by the one backup that is under way.
    pub backing_up: Arc<tokio::sync::Mutex<()>>,
    pub token: Token,
    pub started_at: Time,
    pub history: Mutex<History>,
    pub trends: Mutex<Trends>,
    pub selections: Selections,
    last_census: Mutex<Arc<Census>>,
    lead_lost: SetOnce<()>,
}

impl Shared {
    pub fn new(Parts { broker, bridges, health }: Parts, standby: &Standby) -> Self {
        let started_at = broker.now();
        let history = Mutex::new(History::new(&broker, started_at));
        Self {
            broker,
            bridges,
            health,
            reloads: standby.reloads.clone(),
            cluster: standby.cluster.clone(),
            backing_up: Arc::default(),
            token: standby.token.clone(),
            started_at,
            history,
            trends: Mutex::default(),
            selections: Selections::default(),
            last_census: Mutex::default(),
            lead_lost: SetOnce::new(),
        }
    }

    pub fn note_lead_lost(&self) {
        _ = self.lead_lost.set(());
    }

    /// Turns the broker's times into those of the wall clock.
    pub fn offset(&self) -> Offset {
        self.broker.context.clock.read_offset()
    }

    pub fn census(&self, now: Time) -> Arc<Census> {
        self.census_until(|census| census.good_until, now)
    }

    /// For work that nobody has asked for, which must cost next to nothing.
    pub fn cheap_census(&self, now: Time) -> Arc<Census> {
        self.census_until(|census| census.expires_at, now)
    }

    fn census_until(&self, end: fn(&Census) -> Time, now: Time) -> Arc<Census> {
        let mut census = self.last_census.lock();
        if end(&census) <= now {
            *census = Arc::new(Census::take(&self.broker, now));
        }
        census.clone()
    }

    /// Runs `work`, which may wait for locks and for the disk.
    pub async fn look<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self, Time) -> Result<T, ApiError> + Send + 'static,
    ) -> Result<T, ApiError> {
        let shared = self.clone();
        let task = tokio::task::spawn_blocking(move || work(&shared, shared.broker.now()));
        task.await.map_err(|error| ApiError::internal(&error))?
    }

    /// Like `look`, but returns only once a crash could no longer undo the work.
    pub async fn change<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self, Time) -> Result<T, ApiError> + Send + 'static,
    ) -> Result<T, ApiError> {
        let result = self.look(work).await?;
        self.stored().await?;
        Ok(result)
    }

    /// Waits until all that has been done so far is on disk.
    pub async fn stored(&self) -> Result<(), ApiError> {
        let synced = self.broker.context.store.all_synced();
        let given_up = async {
            self.lead_lost.wait().await;
            tokio::time::sleep(LAST_PATIENCE).await;
            let cause = format!("the lead has moved; {OUTCOME_UNKNOWN}");
            Err(ApiError::new(StatusCode::SERVICE_UNAVAILABLE, cause))
        };
        tokio::select! {
            biased;
            it = in_time("the change is in force, but the disk has not stored it yet", synced) => it,
            it = given_up => it,
        }
    }
}

/// Waits for `work`, or gives up and tells the caller `otherwise`.
pub async fn in_time<T>(otherwise: &str, work: impl Future<Output = T>) -> Result<T, ApiError> {
    let outcome = tokio::time::timeout(PATIENCE, work).await;
    outcome.map_err(|_| ApiError::new(StatusCode::SERVICE_UNAVAILABLE, otherwise))
}
