//! The operator's side: the API, the commands that use it, metrics and `$SYS`.

mod access;
mod backup;
mod bans;
mod commands;
mod fleet;
mod lists;
mod metrics;
mod one_device;
mod publishing;
mod reload;
mod roles;
mod selections;
mod steering;
mod users;

use std::path::Path;

use divvy_mqtt::admin::contact::{Contact, Token};
use serde_json::Value;
use ureq::Agent;
use ureq::http::{Request, Response};

use crate::support::*;

const JOBS: &str = "$share/workers/jobs/#";
const OF_JOBS: &[(&str, &str)] = &[("subscription", JOBS)];
const KEEP_JOBS: &str = "[[group]]\nname = 'workers'\nfilter = 'jobs/#'\nkeep = true\n";

pub struct Api {
    url: String,
    token: String,
}

impl Api {
    pub fn of(broker: &Broker) -> Self {
        Self::at(&broker.data_dir())
    }

    fn at(data_dir: &Path) -> Self {
        let Some(Contact::Listening { local_url, .. }) = Contact::read(data_dir).unwrap() else {
            panic!("the API is not up")
        };
        Self { url: local_url, token: Token::read(data_dir).unwrap().reveal().into() }
    }

    /// Sends these headers and no token.
    fn send(&self, method: &str, path: &str, headers: &[(&str, &str)]) -> Response<String> {
        self.send_body(method, path, headers, "")
    }

    fn send_body(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> Response<String> {
        let request = Request::builder().method(method).uri(format!("{}{path}", self.url));
        let request = headers.iter().fold(request, |it, &(name, value)| it.header(name, value));
        let config = Agent::config_builder().proxy(None).http_status_as_error(false);
        let agent = Agent::from(config.timeout_global(Some(PATIENCE)).build());
        let response = agent.run(request.body(body).unwrap()).unwrap();
        response.map(|mut body| body.read_to_string().unwrap())
    }

    fn attempt(&self, method: &str, path: &str, query: &[(&str, &str)]) -> (u16, Value) {
        self.attempt_with(method, path, query, "")
    }

    fn attempt_with(
        &self,
        method: &str,
        path: &str,
        query: &[(&str, &str)],
        body: &str,
    ) -> (u16, Value) {
        let path = format!("/api/v1/{path}?{}", serde_urlencoded::to_string(query).unwrap());
        let response = self.send_body(method, &path, &[("authorization", &self.bearer())], body);
        (response.status().into(), serde_json::from_str(response.body()).unwrap())
    }

    #[track_caller]
    pub fn call(&self, method: &str, path: &str, query: &[(&str, &str)]) -> Value {
        let (status, answer) = self.attempt(method, path, query);
        assert_eq!(status, 200, "{answer}");
        answer
    }

    #[track_caller]
    fn get(&self, path: &str, query: &[(&str, &str)]) -> Value {
        self.call("GET", path, query)
    }

    /// Returns the password, if one was generated.
    #[track_caller]
    pub fn put_user(&self, name: &str, settings: Value) -> String {
        let (status, answer) =
            self.attempt_with("PUT", "user", &[("name", name)], &settings.to_string());
        assert_eq!(status, 200, "{answer}");
        answer["password"].as_str().unwrap_or_default().into()
    }

    fn bearer(&self) -> String {
        format!("Bearer {}", self.token)
    }
}

/// One field of each item on a page.
fn column<'a>(page: &'a Value, field: &str) -> Vec<&'a str> {
    page["items"].as_array().unwrap().iter().map(|item| item[field].as_str().unwrap()).collect()
}

/// Takes the next job and refuses it, which makes it a dead letter.
fn refuse_one(worker: &mut Client) {
    let job = worker.receive();
    worker.send(&frame(0x40, &[job.id.bytes(), vec![reason::UNSPECIFIED_ERROR]].concat()));
    worker.ping();
}

fn serve_from(data_dir: &Path) -> Daemon {
    let daemon = Daemon::serve(&format!("data_dir = {data_dir:?}"));
    daemon.address();
    daemon
}
