//! What a server's monitoring port says. Nothing else shows whether it syncs before it answers.

use std::io;
use std::time::Duration;

use serde_json::Value;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::requirements::Server;
use crate::config::Url;
use crate::net::invalid;
use crate::net::tls::Connector;

const TIMEOUT: Duration = Duration::from_secs(2);
const MAX_ANSWER_BYTES: u64 = 1 << 20;

pub async fn ask(url: &Url, connector: Option<&Connector>) -> io::Result<Server> {
    let fetch = async {
        let socket = TcpStream::connect((&*url.host, url.port)).await?;
        match connector.filter(|_| url.is_tls) {
            Some(tls) => get_varz(url, tls.connect(&url.host, socket).await?).await,
            None => get_varz(url, socket).await,
        }
    };
    let answer = timeout(TIMEOUT, fetch).await??;
    parse(&answer).ok_or_else(|| invalid("this is not the monitoring port of a NATS server"))
}

/// In HTTP/1.0 an answer is not chunked, and ends with the connection.
async fn get_varz(
    url: &Url,
    mut stream: impl AsyncRead + AsyncWrite + Unpin,
) -> io::Result<Vec<u8>> {
    let request = format!("GET /varz HTTP/1.0\r\nHost: {}\r\n\r\n", url.authority());
    stream.write_all(request.as_bytes()).await?;
    stream.flush().await?;
    let mut answer = Vec::new();
    stream.take(MAX_ANSWER_BYTES).read_to_end(&mut answer).await?;
    Ok(answer)
}

fn parse(answer: &[u8]) -> Option<Server> {
    let body = memchr::memmem::find(answer, b"\r\n\r\n")?;
    let varz: Value = serde_json::from_slice(&answer[body..]).ok()?;
    Some(Server {
        name: varz["server_name"].as_str()?.into(),
        version: varz["version"].as_str()?.into(),
        max_payload: varz["max_payload"].as_u64()?,
        max_storage: varz["jetstream"]["config"]["max_storage"].as_u64(),
        // A server that is starting has not got this far yet.
        syncs: varz["jetstream"].get("config").map(|config| config["sync_always"] == true),
    })
}
