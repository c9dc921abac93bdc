//! The client for the running broker's API.

use std::error::Error;
use std::io::Read;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use ureq::http::{Method, Request, header};
use ureq::{Agent, Body};

use super::locate::{Located, Target};
use super::text;
use crate::admin::contact::Token;
use crate::admin::model::{Failure, Page, QUERY_HEADER};

/// Longer than the broker waits for its disk, so that it gets to say what is wrong.
pub const TIMEOUT: Duration = Duration::from_secs(90);
/// A header has to fit in this: two names of the greatest length, with every byte escaped.
const REQUEST_BUFFER: usize = 400 << 10;

pub type Query<'a> = [(&'a str, &'a str)];

/// Which part of a list is wanted.
#[derive(clap::Args)]
pub struct Selection {
    /// List only those that contain this text.
    #[arg(short, long, value_name = "TEXT")]
    pub search: Option<String>,
    /// List at most this many.
    #[arg(short = 'n', long, value_name = "COUNT")]
    pub limit: Option<usize>,
}

impl Selection {
    pub const ALL: Self = Self { search: None, limit: None };
}

pub struct Api {
    agent: Agent,
    broker: Located,
}

impl Api {
    pub fn of(target: &Target) -> Result<Self, Box<dyn Error>> {
        let config = Agent::config_builder()
            // The token is for the broker alone, whatever `http_proxy` says.
            .proxy(None)
            .max_redirects(0)
            .output_buffer_size(REQUEST_BUFFER)
            .http_status_as_error(false);
        Ok(Self { agent: config.build().into(), broker: target.locate()? })
    }

    pub fn token(&self) -> &Token {
        &self.broker.token
    }

    /// For a path outside the API, which answers in plain words.
    pub fn probe(&self, path: &str) -> Result<(), Box<dyn Error>> {
        let request = self.agent.get(format!("{}/{path}", self.broker.local_url));
        let answer = request.config().timeout_global(Some(TIMEOUT)).build().call();
        let mut answer = answer.map_err(|error| self.silent(error))?;
        let words = answer.body_mut().read_to_string().map_err(|error| self.silent(error))?;
        match answer.status().is_success() {
            true => Ok(()),
            false => Err(text::printable(words.trim_end()).into()),
        }
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str, query: &Query) -> Result<T, Box<dyn Error>> {
        self.call(Method::GET, path, query)
    }

    /// Reads as many pages as it takes.
    pub fn list<T: DeserializeOwned>(
        &self,
        path: &str,
        query: &Query,
        selection: &Selection,
    ) -> Result<Vec<T>, Box<dyn Error>> {
        let mut items = Vec::new();
        self.for_each_page(path, query, selection, |page| {
            items.extend(page);
            Ok(true)
        })?;
        Ok(items)
    }

    /// Stops early if `take` returns false.
    pub fn for_each_page<T: DeserializeOwned>(
        &self,
        path: &str,
        query: &Query,
        selection: &Selection,
        mut take: impl FnMut(Vec<T>) -> Result<bool, Box<dyn Error>>,
    ) -> Result<(), Box<dyn Error>> {
        let mut wanted = selection.limit.unwrap_or(usize::MAX);
        let mut cursor: Option<String> = None;
        while wanted > 0 {
            let limit = wanted.to_string();
            let mut query = [query, &[("limit", &limit)]].concat();
            query.extend(selection.search.as_deref().map(|search| ("search", search)));
            query.extend(cursor.as_deref().map(|cursor| ("cursor", cursor)));
            let page: Page<T> = self.get(path, &query)?;
            wanted = wanted.saturating_sub(page.items.len());
            if !take(page.items)? || page.next.is_none() {
                break;
            }
            cursor = page.next;
        }
        Ok(())
    }

    pub fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        query: &Query,
    ) -> Result<T, Box<dyn Error>> {
        self.read(self.send(method, path, query, &[], Some(TIMEOUT))?)
    }

    pub fn put<T: DeserializeOwned>(
        &self,
        path: &str,
        query: &Query,
        body: &impl Serialize,
    ) -> Result<T, Box<dyn Error>> {
        self.read(self.send(Method::PUT, path, query, &serde_json::to_vec(body)?, Some(TIMEOUT))?)
    }

    fn read<T: DeserializeOwned>(&self, mut body: Body) -> Result<T, Box<dyn Error>> {
        let body = body.with_config().read_to_vec().map_err(|error| self.silent(error))?;
        let foreign = |error| format!("the broker's answer is of another version: {error}");
        Ok(serde_json::from_slice(&body).map_err(foreign)?)
    }

    /// An answer of any length. The caller has to limit how long it waits.
    pub fn download(&self, path: &str, query: &Query) -> Result<impl Read + use<>, Box<dyn Error>> {
        Ok(self.send(Method::GET, path, query, &[], None)?.into_reader())
    }

    fn send(
        &self,
        method: Method,
        path: &str,
        query: &Query,
        body: &[u8],
        timeout: Option<Duration>,
    ) -> Result<Body, Box<dyn Error>> {
        let Located { local_url, token, .. } = &self.broker;
        let request = Request::builder()
            .method(method)
            .uri(format!("{local_url}/api/v1/{path}"))
            .header(QUERY_HEADER, serde_urlencoded::to_string(query)?)
            .header(header::AUTHORIZATION, format!("Bearer {}", token.reveal()))
            .body(body)?;
        let request = self.agent.configure_request(request).timeout_global(timeout).build();
        let mut response = self.agent.run(request).map_err(|error| self.silent(error))?;
        if response.status().is_success() {
            return Ok(response.into_body());
        }
        let body = response.body_mut().read_to_vec().map_err(|error| self.silent(error))?;
        Err(match serde_json::from_slice::<Failure>(&body) {
            Ok(failure) => text::printable(&failure.cause).into(),
            Err(_) => format!("the broker answered {}", response.status()).into(),
        })
    }

    fn silent(&self, error: ureq::Error) -> String {
        format!("the broker at {} does not answer: {error}", self.broker.local_url)
    }
}
