//! divvy's API, as a program that provisions devices uses it.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use divvy_mqtt::admin::contact::{Contact, Token};
use serde_json::Value;
use ureq::Agent;
use ureq::http::Request;

use crate::brokers::Broker;

/// Each request waits for the disk, so a rate takes several at once.
const CALLERS: usize = 16;
const USERS_AT_ONCE: usize = 1000;

pub struct Api {
    agent: Agent,
    url: String,
    authorization: String,
}

impl Api {
    pub fn of(broker: &Broker) -> Result<Self> {
        let Some(Contact::Listening { local_url, .. }) = Contact::read(&broker.data_folder())?
        else {
            bail!("the broker has no API");
        };
        let config = Agent::config_builder().proxy(None).max_idle_connections(CALLERS);
        Ok(Self {
            agent: config.max_idle_connections_per_host(CALLERS).build().into(),
            url: format!("{local_url}/api/v1"),
            authorization: format!("Bearer {}", Token::read(&broker.data_folder())?.reveal()),
        })
    }

    pub fn call(&self, method: &str, path: &str, body: &str) -> Result<Value> {
        let request = Request::builder().method(method).uri(format!("{}/{path}", self.url));
        let request = request.header("authorization", &self.authorization).body(body)?;
        Ok(serde_json::from_slice(&self.agent.run(request)?.body_mut().read_to_vec()?)?)
    }

    pub fn add_users(&self, count: usize, user: impl Fn(usize) -> Value) -> Result<()> {
        (0..count).step_by(USERS_AT_ONCE).try_for_each(|start| {
            let users = Value::from_iter((start..count.min(start + USERS_AT_ONCE)).map(&user));
            self.call("PUT", "users", &users.to_string()).map(drop)
        })
    }
}

/// Runs `step` for 0, 1, 2 and on, one every `interval`, until it returns false. Each caller gets
/// two neighbouring numbers in a row. Returns how many it has run for.
pub fn repeat(interval: Duration, step: impl Fn(usize) -> Result<bool> + Sync) -> Result<usize> {
    let (started, step) = (Instant::now(), &step);
    let call = move |caller: usize| {
        let numbers = (caller..).step_by(CALLERS).flat_map(|pair| [2 * pair, 2 * pair + 1]);
        let mut done = 0;
        for number in numbers {
            thread::sleep((interval * number as u32).saturating_sub(started.elapsed()));
            if !step(number)? {
                break;
            }
            done += 1;
        }
        Ok(done)
    };
    thread::scope(|scope| {
        let callers = Vec::from_iter((0..CALLERS).map(|caller| scope.spawn(move || call(caller))));
        callers.into_iter().map(|caller| caller.join().expect("no step panics")).sum()
    })
}
