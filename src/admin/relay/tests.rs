//! Two admin threads with a broker each, joined in memory. A standby's broker is detached.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, DuplexStream, duplex};

use super::receiving::MAX_STREAMS;
use super::*;
use crate::admin::contact::Token;
use crate::admin::{Admin, Backing, Certificate, Parts};
use crate::bridge::Bridges;
use crate::broker::{Broker, Role};
use crate::clock::Time;
use crate::config::{Config, Overrides};
use crate::health::Health;
use crate::store::{self, Options, SimulatedDisk, Store};
use crate::trace::MAX_TRACES;

const PATIENCE: Duration = Duration::from_secs(20);
/// Small, so that no body fits into it whole.
const PIPE_BYTES: usize = 1024;

struct Node {
    admin: Arc<Admin>,
    parts: Parts,
    token: String,
    store_threads: Option<store::Threads>,
    _folder: TempDir,
}

impl Node {
    fn leader() -> Self {
        let folder = TempDir::new().unwrap();
        let overrides = Overrides { data_dir: Some(folder.path().into()), ..Overrides::default() };
        let settings = "admin.bind = '127.0.0.1:0'\nlimits.max_packet_size = '200KiB'";
        let config = Config::parse(settings, Path::new("divvy.toml"), &overrides).unwrap();
        let (store, recovered) = Store::open(SimulatedDisk::new(0), Options::default()).unwrap();
        let broker = Broker::open(config.clone(), store.clone(), recovered, Time::ZERO).unwrap();
        let parts = Parts {
            health: Health::new(broker.context.clone(), Vec::new()),
            bridges: Bridges::start(broker.clone(), Vec::new()),
            broker,
        };
        let certificate = Certificate::load(&config.admin).unwrap();
        let admin =
            Admin::start(&config, Backing::Broker(parts.clone()), Arc::default(), certificate);
        Self {
            admin: Arc::new(admin.unwrap()),
            parts,
            token: Token::read(folder.path()).unwrap().reveal().into(),
            store_threads: Some(store.start(|error| panic!("{error}")).unwrap()),
            _folder: folder,
        }
    }

    fn standby(way: &Arc<Way>) -> Self {
        let node = Self::leader();
        node.admin.detach();
        node.admin.reach_leader_by(way.clone());
        node
    }

    /// `line` is a method and a path.
    fn begin(&self, line: &str, headers: &str, body: &[u8]) -> TcpStream {
        let mut socket = TcpStream::connect(self.admin.address().unwrap()).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        let rest =
            format!("host: localhost\r\nconnection: close\r\ncontent-length: {}", body.len());
        write!(socket, "{line} HTTP/1.1\r\n{headers}{rest}\r\n\r\n").unwrap();
        // A refusal may come before the end.
        _ = socket.write_all(body);
        socket
    }

    fn ask_with(&self, line: &str, headers: &str) -> (u16, String) {
        finish(self.begin(line, headers, &[]))
    }

    fn ask(&self, line: &str) -> (u16, String) {
        self.ask_with(line, &bearer(&self.token))
    }
}

fn bearer(token: &str) -> String {
    format!("authorization: Bearer {token}\r\n")
}

fn finish(mut socket: TcpStream) -> (u16, String) {
    let mut answer = Vec::new();
    _ = socket.read_to_end(&mut answer);
    let answer = String::from_utf8_lossy(&answer);
    let (head, body) = answer.split_once("\r\n\r\n").unwrap();
    (head[9..12].parse().unwrap(), body.into())
}

fn parsed((status, body): (u16, String)) -> Value {
    assert_eq!(status, 200, "{body}");
    serde_json::from_str(&body).unwrap()
}

fn eventually(mut is_so: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !is_so() {
        assert!(Instant::now() < deadline);
        thread::sleep(Duration::from_millis(10));
    }
}

enum Far {
    Leader(Arc<Admin>),
    /// Takes the streams, and leaves them to the test.
    Silent(Vec<DuplexStream>),
    Awaited,
    Gone,
}

struct Way {
    far: Mutex<Far>,
    opened: AtomicUsize,
}

impl Way {
    fn to(far: Far) -> Arc<Self> {
        Arc::new(Self { far: Mutex::new(far), opened: 0.into() })
    }

    /// Reads the head of the request that a silent leader has been sent, and then breaks its stream.
    fn overhear(&self) -> String {
        eventually(|| matches!(&*self.far.lock(), Far::Silent(streams) if !streams.is_empty()));
        let Far::Silent(streams) = &mut *self.far.lock() else { unreachable!() };
        let (mut stream, mut head) = (streams.remove(0), Vec::new());
        tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
            while !head.ends_with(b"\r\n\r\n") {
                head.push(stream.read_u8().await.unwrap());
            }
        });
        String::from_utf8(head).unwrap()
    }
}

impl LeaderAccess for Way {
    fn is_ready(&self) -> bool {
        matches!(*self.far.lock(), Far::Leader(_) | Far::Silent(_))
    }

    fn open(&self) -> Opening {
        self.opened.fetch_add(1, SeqCst);
        let (near, far) = duplex(PIPE_BYTES);
        match &mut *self.far.lock() {
            Far::Leader(admin) => admin.serve_node("b", far),
            Far::Silent(streams) => streams.push(far),
            Far::Awaited => return Box::pin(std::future::pending()),
            Far::Gone => return Box::pin(async { Err(io::Error::other("node a is away")) }),
        }
        Box::pin(async { Ok(Box::new(near) as _) })
    }
}

fn pair() -> (Node, Node, Arc<Way>) {
    let leader = Node::leader();
    let way = Way::to(Far::Leader(leader.admin.clone()));
    (leader, Node::standby(&way), way)
}

#[test]
fn a_change_through_a_standby_is_made_on_the_leader() {
    let (leader, standby, _) = pair();
    let (payload, token) = ("x".repeat(100_000), bearer(&standby.token));
    let headers = format!("{token}divvy-query: topic=t&retain=true\r\n");
    parsed(finish(standby.begin("POST /api/v1/publish", &headers, payload.as_bytes())));
    for node in [&leader, &standby] {
        assert_eq!(parsed(node.ask("GET /api/v1/retained/message?topic=t"))["size"], 100_000);
    }
    assert_eq!(parsed(standby.ask("GET /api/v1/whoami"))["node"], "b");
}

#[test]
fn a_refusal_that_comes_before_the_end_of_the_body_reaches_the_caller() {
    let (_leader, standby, _) = pair();
    let socket = standby.begin("POST /api/v1/publish?topic=t", &bearer("wrong"), &[0; 50_000]);
    assert_eq!(finish(socket).0, 401);
}

#[test]
fn the_leader_judges_stored_tokens_and_each_admin_token_works_on_its_own_node_only() {
    let (leader, standby, _) = pair();
    let tokens = &leader.parts.broker.admin_tokens;
    tokens.add("wall", Role::Read, "secret", Time::ZERO).ok().unwrap();
    let status = |node: &Node, line, token| node.ask_with(line, &bearer(token)).0;
    assert_eq!(status(&standby, "GET /api/v1/status", "secret"), 200);
    assert_eq!(status(&standby, "GET /api/v1/whoami", "secret"), 200);
    assert_eq!(status(&standby, "GET /api/v1/backup", "secret"), 403);
    tokens.remove("wall");
    assert_eq!(status(&standby, "GET /api/v1/status", "secret"), 401);
    assert_eq!(status(&standby, "GET /api/v1/status", &leader.token), 401);
    assert_eq!(status(&leader, "GET /api/v1/status", &standby.token), 401);
}

#[test]
fn a_caller_cannot_claim_to_be_the_administrator() {
    let (leader, standby, _) = pair();
    let claim = json!({ "address": "127.0.0.1", "is_administrator": true });
    for node in [&leader, &standby] {
        for token in [String::new(), bearer("wrong")] {
            let headers = format!("{CLAIM_HEADER}: {claim}\r\n{token}");
            assert_eq!(node.ask_with("GET /api/v1/status", &headers).0, 401);
        }
    }
}

#[test]
fn the_leader_hears_who_asks_and_not_the_token_and_a_cut_request_is_not_repeated() {
    let way = Way::to(Far::Silent(Vec::new()));
    let standby = Node::standby(&way);
    let socket = standby.begin("POST /api/v1/client/kick?id=c", &bearer(&standby.token), &[]);
    let head = way.overhear();
    assert!(head.contains(r#"{"address":"127.0.0.1","is_administrator":true}"#), "{head}");
    assert!(!head.contains(&standby.token));
    let (status, body) = finish(socket);
    assert!(status == 502 && body.contains("may or may not"), "{body}");
    assert_eq!(way.opened.load(SeqCst), 1);
}

#[test]
fn a_backup_through_a_standby_is_whole_but_for_the_leaders_token() {
    let (leader, standby, _) = pair();
    assert!(leader.ask("GET /api/v1/backup").1.contains(&leader.token));
    let mut answer =
        BufReader::new(standby.begin("GET /api/v1/backup", &bearer(&standby.token), &[]));
    let manifest = answer.by_ref().lines().map(Result::unwrap).find(|line| line.starts_with('{'));
    let manifest: crate::admin::model::Manifest = serde_json::from_str(&manifest.unwrap()).unwrap();
    assert!(!manifest.files.is_empty() && manifest.files.iter().all(|it| it.name != "admin.token"));
    let size = io::copy(&mut answer, &mut io::sink()).unwrap();
    assert_eq!(size, manifest.files.iter().map(|file| file.size).sum::<u64>());
}

#[test]
fn a_trace_flows_as_it_happens_and_ends_when_its_caller_goes() {
    let (leader, standby, _) = pair();
    let begin = |node: &Node| {
        let socket = node.begin("GET /api/v1/trace?client=c", &bearer(&node.token), &[]);
        let mut lines = BufReader::new(socket).lines().map(Result::unwrap);
        (lines.next().unwrap().contains("200"), lines)
    };
    let mut running = Vec::from_iter((0..MAX_TRACES).map(|_| begin(&standby)));
    assert!(running.iter().all(|(is_running, _)| *is_running) && !begin(&leader).0);
    // The size of the chunk with the first heartbeat.
    assert!(running[0].1.any(|line| line == "1"));
    running.pop();
    eventually(|| begin(&leader).0);
}

#[test]
fn a_node_that_does_not_lead_passes_nothing_on_a_second_time() {
    let (former, standby, _) = pair();
    let way_back = Way::to(Far::Leader(standby.admin.clone()));
    former.admin.detach();
    former.admin.reach_leader_by(way_back.clone());
    let (status, body) = standby.ask("GET /api/v1/status");
    assert!(status == 503 && body.contains("nothing was done"), "{body}");
    assert_eq!(way_back.opened.load(SeqCst), 0);
}

#[test]
fn a_request_that_waits_for_a_leader_is_answered_when_its_own_node_leads() {
    let way = Way::to(Far::Awaited);
    let standby = Node::standby(&way);
    let socket = standby.begin("GET /api/v1/status", &bearer(&standby.token), &[]);
    eventually(|| way.opened.load(SeqCst) == 1);
    standby.admin.attach(standby.parts.clone());
    assert_eq!(finish(socket).0, 200);
}

#[test]
fn a_change_whose_leader_is_deposed_before_it_is_stored_says_so() {
    let (mut leader, standby, _) = pair();
    leader.store_threads.take();
    let socket = standby.begin("PUT /api/v1/token?name=n&role=read", &bearer(&standby.token), &[]);
    eventually(|| !leader.parts.broker.admin_tokens.all().is_empty());
    leader.admin.detach();
    let (status, body) = finish(socket);
    assert!(status == 503 && body.contains("the lead has moved"), "{body}");
}

#[test]
fn without_a_leader_a_standby_says_why_to_those_who_may_know_and_is_not_ready() {
    let (_leader, standby, way) = pair();
    assert_eq!(standby.ask("GET /readyz").0, 200);
    *way.far.lock() = Far::Gone;
    assert_eq!((standby.ask("GET /readyz").0, standby.ask("GET /healthz").0), (503, 200));
    let (status, body) = standby.ask("GET /api/v1/status");
    assert!(status == 503 && body.contains("node a is away"), "{body}");
    let (status, body) = standby.ask_with("GET /api/v1/status", &bearer("wrong"));
    assert!(status == 503 && !body.contains("node a"), "{body}");
}

#[test]
fn a_standby_answers_for_itself_while_the_leader_is_silent() {
    let way = Way::to(Far::Silent(Vec::new()));
    let standby = Node::standby(&way);
    for (line, status) in [
        ("GET /", 200),
        ("GET /metrics", 200),
        ("GET /healthz", 200),
        ("GET /api/v1/cluster", 404),
        ("POST /api/v1/reload", 409),
    ] {
        assert_eq!(standby.ask(line).0, status, "{line}");
    }
    assert_eq!(standby.ask_with("GET /api/v1/status", "").0, 401);
    assert_eq!(way.opened.load(SeqCst), 0);
    assert_eq!(parsed(standby.ask("GET /api/v1/whoami"))["role"], "admin");
    assert_eq!(way.opened.load(SeqCst), 1);
}

#[test]
fn the_leader_serves_a_bounded_number_of_streams() {
    let (_leader, standby, way) = pair();
    let idle = Vec::from_iter((0..MAX_STREAMS).map(|_| way.open()));
    assert_eq!(standby.ask("GET /api/v1/status").0, 502);
    drop(idle);
    eventually(|| standby.ask("GET /api/v1/status").0 == 200);
}
