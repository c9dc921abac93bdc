//! A web server on loopback, to stand for a login service or an issuer of tokens.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, Weak};
use std::thread;

#[derive(Clone)]
pub struct WebRequest {
    /// In lower case.
    pub head: String,
    pub body: String,
}

#[derive(Default)]
struct State {
    /// `None` leaves requests unanswered.
    answer: Option<String>,
    requests: Vec<WebRequest>,
    unanswered: Vec<TcpStream>,
}

pub struct WebServer {
    address: SocketAddr,
    state: Option<Arc<Mutex<State>>>,
}

impl WebServer {
    /// It answers nothing until it is told what.
    pub fn start() -> Self {
        let socket = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, state) = (socket.local_addr().unwrap(), Arc::default());
        let weak = Arc::downgrade(&state);
        thread::spawn(move || socket.incoming().try_for_each(|it| serve(it.ok()?, &weak)));
        Self { address, state: Some(state) }
    }

    pub fn url(&self) -> String {
        format!("http://{}/ask", self.address)
    }

    pub fn answer(&self, body: impl ToString) {
        self.answer_with("200 OK", &body.to_string());
    }

    /// `status` may be followed by header lines.
    pub fn answer_with(&self, status: &str, body: &str) {
        let rest = format!("Connection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len());
        self.with(|state| state.answer = Some(format!("HTTP/1.1 {status}\r\n{rest}")));
    }

    pub fn requests(&self) -> Vec<WebRequest> {
        self.with(|state| state.requests.clone())
    }

    /// Closes the connections that wait for an answer.
    pub fn hang_up(&self) {
        self.with(|state| state.unanswered.clear());
    }

    fn with<T>(&self, work: impl FnOnce(&mut State) -> T) -> T {
        work(&mut self.state.as_ref().unwrap().lock().unwrap())
    }
}

/// `None` once the server has been dropped.
fn serve(mut stream: TcpStream, state: &Weak<Mutex<State>>) -> Option<()> {
    let state = state.upgrade()?;
    let mut input = BufReader::new(&stream);
    let lines = input.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let head = Vec::from_iter(lines).join("\n").to_lowercase();
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let body = std::io::read_to_string(input.take(length.unwrap_or(0))).unwrap_or_default();
    let mut state = state.lock().unwrap();
    state.requests.push(WebRequest { head, body });
    match &state.answer {
        Some(answer) => _ = stream.write_all(answer.as_bytes()),
        None => state.unanswered.push(stream),
    }
    Some(())
}

impl Drop for WebServer {
    fn drop(&mut self) {
        self.state.take();
        // Wakes its thread, which then ends.
        _ = TcpStream::connect(self.address);
    }
}
