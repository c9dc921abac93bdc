//! The HTTP request that opens a WebSocket (RFC 6455, section 4.2).

use std::io;

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use base64::prelude::*;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::origin;
use crate::config::Listener;
use crate::net::invalid;

/// Leaves room for a browser's cookies.
const MAX_HEAD_SIZE: usize = 16 << 10;
pub const MAX_HEADERS: usize = 100;
const KEY_SUFFIX: &str = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
/// MQTT 3.1 had a name of its own.
const SUBPROTOCOLS: [&str; 2] = ["mqtt", "mqttv3.1"];

struct Refusal {
    status: &'static str,
    cause: String,
}

fn bad_request(cause: &str) -> Refusal {
    Refusal { status: "400 Bad Request", cause: cause.into() }
}

/// Any path will do. `stream` should be buffered.
pub(in crate::net) async fn answer(
    stream: &mut (impl AsyncRead + AsyncWrite + Unpin),
    listener: &Listener,
) -> io::Result<()> {
    let request = read_head(stream, "not HTTP, though the listener has `websocket = true`").await?;
    let (response, outcome) = match accept(&request, listener) {
        Ok(response) => (response, Ok(())),
        Err(Refusal { status, cause }) => {
            let response = format!(
                "HTTP/1.1 {status}\r\nSec-WebSocket-Version: 13\r\nConnection: close\r\n\
                 Content-Length: 0\r\n\r\n"
            );
            (response, Err(invalid(cause)))
        }
    };
    stream.write_all(response.as_bytes()).await?;
    stream.flush().await?;
    outcome
}

/// Stops at the empty line, so that a first frame right behind it stays in the stream.
pub async fn read_head(
    stream: &mut (impl AsyncRead + Unpin),
    if_not_http: &str,
) -> io::Result<Vec<u8>> {
    let mut head = vec![stream.read_u8().await?];
    if !head[0].is_ascii_uppercase() {
        return Err(invalid(if_not_http));
    }
    while !head.ends_with(b"\r\n\r\n") && head.len() < MAX_HEAD_SIZE {
        head.push(stream.read_u8().await?);
    }
    Ok(head)
}

/// What a server answers to a client's key.
pub fn proof(key: &str) -> String {
    BASE64_STANDARD
        .encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, format!("{key}{KEY_SUFFIX}").as_bytes()))
}

fn accept(bytes: &[u8], listener: &Listener) -> Result<String, Refusal> {
    let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut request = httparse::Request::new(&mut headers);
    if !request.parse(bytes).is_ok_and(|status| status.is_complete()) {
        return Err(bad_request(
            "an HTTP request that is malformed, or over 16 KiB or 100 headers",
        ));
    }
    let values = |name: &'static str| {
        (request.headers.iter().filter(move |header| header.name.eq_ignore_ascii_case(name)))
            .map(|header| str::from_utf8(header.value).unwrap_or_default().trim())
    };
    let tokens = |name| values(name).flat_map(|list| list.split(',')).map(str::trim);
    let has = |name, wanted| tokens(name).any(|token| token.eq_ignore_ascii_case(wanted));

    let is_upgrade = request.method == Some("GET")
        && has("Connection", "upgrade")
        && has("Upgrade", "websocket")
        && has("Sec-WebSocket-Version", "13");
    let Some(key) = values("Sec-WebSocket-Key").next().filter(|_| is_upgrade) else {
        return Err(bad_request("an HTTP request that is not a WebSocket upgrade"));
    };
    let host = values("Host").next().unwrap_or_default();
    if let Some(page) = values("Origin").find(|page| !origin::is_allowed(page, host, listener)) {
        let cause = format!("the web page {page:?} is not among the listener's `origins`");
        return Err(Refusal { status: "403 Forbidden", cause });
    }
    let offers = Vec::from_iter(tokens("Sec-WebSocket-Protocol"));
    let subprotocol = match SUBPROTOCOLS.iter().find(|name| offers.contains(name)) {
        Some(name) => format!("Sec-WebSocket-Protocol: {name}\r\n"),
        None if offers.is_empty() => String::new(),
        None => return Err(bad_request("`mqtt` is not among the WebSocket subprotocols offered")),
    };
    Ok(format!(
        "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\
         Sec-WebSocket-Accept: {}\r\n{subprotocol}\r\n",
        proof(key)
    ))
}
