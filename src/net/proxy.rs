//! The PROXY protocol header, by which a load balancer says who its client is.

use std::io;
use std::net::SocketAddr;

use ppp::{v1, v2};
use tokio::io::{AsyncRead, AsyncReadExt};

use super::invalid;

const V1_START: &[u8] = b"PROXY ";
const V1_MAX_SIZE: usize = 107;
/// Ends with the length of the rest.
const V2_FIXED_SIZE: usize = 16;

/// Reads the header and not a byte more. `None` is a connection of the proxy's own, or one from
/// something that has no IP address.
pub(super) async fn read_header(
    stream: &mut (impl AsyncRead + Unpin),
) -> io::Result<Option<SocketAddr>> {
    let mut header = Vec::new();
    read_more(stream, &mut header, V1_START.len()).await?;
    if header == V1_START {
        while !header.ends_with(b"\n") && header.len() < V1_MAX_SIZE {
            header.push(stream.read_u8().await?);
        }
        source_of_v1(&header)
    } else if v2::PROTOCOL_PREFIX.starts_with(&header) {
        read_more(stream, &mut header, V2_FIXED_SIZE - V1_START.len()).await?;
        let length = u16::from_be_bytes([header[V2_FIXED_SIZE - 2], header[V2_FIXED_SIZE - 1]]);
        read_more(stream, &mut header, length.into()).await?;
        source_of_v2(&header)
    } else {
        Err(invalid("no PROXY header, though the listener has `proxy_protocol = true`"))
    }
}

async fn read_more(
    stream: &mut (impl AsyncRead + Unpin),
    header: &mut Vec<u8>,
    count: usize,
) -> io::Result<()> {
    let read = stream.take(count as u64).read_to_end(header).await?;
    if read == count { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}

fn source_of_v1(header: &[u8]) -> io::Result<Option<SocketAddr>> {
    Ok(match v1::Header::try_from(header).map_err(malformed)?.addresses {
        v1::Addresses::Tcp4(ends) => Some((ends.source_address, ends.source_port).into()),
        v1::Addresses::Tcp6(ends) => Some((ends.source_address, ends.source_port).into()),
        v1::Addresses::Unknown => None,
    })
}

fn source_of_v2(header: &[u8]) -> io::Result<Option<SocketAddr>> {
    let header = v2::Header::try_from(header).map_err(malformed)?;
    Ok(match header.addresses {
        _ if header.command == v2::Command::Local => None,
        v2::Addresses::IPv4(ends) => Some((ends.source_address, ends.source_port).into()),
        v2::Addresses::IPv6(ends) => Some((ends.source_address, ends.source_port).into()),
        v2::Addresses::Unspecified | v2::Addresses::Unix(_) => None,
    })
}

fn malformed(cause: impl std::error::Error) -> io::Error {
    invalid(format!("malformed PROXY header: {cause}"))
}
