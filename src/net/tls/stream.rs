//! A TLS connection over an asynchronous socket.
//!
//! OpenSSL reads and writes one record at a time. It does so in memory here, so that one system
//! call carries many records, and many small packets share a record.

use std::future::poll_fn;
use std::io::{self, IoSlice, Read, Write};
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};

use bytes::{Buf, BytesMut};
use openssl::error::ErrorStack;
use openssl::ssl::{self, ErrorCode, Ssl, SslRef, SslStream};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, ReadBuf};

use super::{PeerCertificate, explain};
use crate::net::batching::join;

/// The most that one read or write of the socket carries.
const BATCH: usize = 64 << 10;
const MAX_RECORD: usize = 16 << 10;
/// Only a peer that provokes alerts and reads none of them gets this far.
const MAX_UNSENT: usize = 4 * BATCH;

/// What is written is only sure to be sent after a flush. It owns no buffer while idle.
pub struct TlsStream<S> {
    socket: S,
    tls: SslStream<Records>,
    has_said_goodbye: bool,
}

impl<S> TlsStream<S> {
    pub fn peer_certificate(&self) -> io::Result<Option<PeerCertificate>> {
        Ok(PeerCertificate::of(self.session())?)
    }

    fn session(&self) -> &SslRef {
        self.tls.ssl()
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> TlsStream<S> {
    /// Returns after the handshake.
    pub(super) async fn open(session: Ssl, socket: S) -> io::Result<Self> {
        let tls = SslStream::new(session, Records::default())?;
        let mut stream = Self { socket, tls, has_said_goodbye: false };
        loop {
            let is_done = match stream.tls.do_handshake() {
                Ok(()) => true,
                Err(error) if error.code() == ErrorCode::WANT_READ => false,
                Err(error) if error.code() == ErrorCode::ZERO_RETURN => return Err(hung_up()),
                Err(error) => {
                    let cause = explain::failure(error, stream.session());
                    _ = poll_fn(|task| stream.poll_send(task)).await;
                    return Err(cause);
                }
            };
            poll_fn(|task| stream.poll_send(task)).await?;
            if is_done {
                return Ok(stream);
            }
            if poll_fn(|task| stream.poll_receive(task)).await? == 0 {
                return Err(hung_up());
            }
        }
    }

    /// Only for when all that came before has been taken. Gives 0 at the end of the stream.
    fn poll_receive(&mut self, task: &mut Context<'_>) -> Poll<io::Result<usize>> {
        let mut fresh = BytesMut::with_capacity(BATCH);
        let count = ready!(pin!(self.socket.read_buf(&mut fresh)).poll(task))?;
        if count > 0 {
            self.tls.get_mut().received = fresh;
        }
        Poll::Ready(Ok(count))
    }

    fn poll_send(&mut self, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        let unsent = &mut self.tls.get_mut().unsent;
        while !unsent.is_empty() {
            match ready!(Pin::new(&mut self.socket).poll_write(task, unsent))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                count => unsent.advance(count),
            }
        }
        *unsent = BytesMut::new();
        Poll::Ready(Ok(()))
    }

    /// Only for when nothing is unsent. Takes all of `plain`.
    fn seal(&mut self, task: &mut Context<'_>, plain: &[u8]) -> io::Result<usize> {
        // With room for the records' headers and tags.
        self.tls.get_mut().unsent.reserve(plain.len() + 512);
        let count = self.tls.ssl_write(plain).map_err(|error| self.fail(task, error))?;
        match self.poll_send(task) {
            Poll::Ready(Err(error)) => Err(error),
            _ => Ok(count),
        }
    }

    /// Sends the alert that says why, if the socket has room.
    fn fail(&mut self, task: &mut Context<'_>, error: ssl::Error) -> io::Error {
        _ = self.poll_send(task);
        explain::failure(error, self.session())
    }
}

fn hung_up() -> io::Error {
    io::Error::new(io::ErrorKind::UnexpectedEof, "the peer hung up during the TLS handshake")
}

impl<S: AsyncRead + AsyncWrite + Unpin> AsyncRead for TlsStream<S> {
    /// An end without TLS's goodbye is an end too: MQTT and HTTP notice a message that is cut.
    fn poll_read(
        self: Pin<&mut Self>,
        task: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        loop {
            let has_input = !this.tls.get_ref().received.is_empty() || this.session().pending() > 0;
            if !has_input && ready!(this.poll_receive(task))? == 0 {
                return Poll::Ready(Ok(()));
            }
            // An error left on this thread by other work would pass for this connection's.
            ErrorStack::get();
            let room = buffer.initialize_unfilled_to(buffer.remaining().min(MAX_RECORD));
            match this.tls.ssl_read(room) {
                Ok(count) => buffer.advance(count),
                Err(error) if error.code() == ErrorCode::WANT_READ => continue,
                Err(error) if error.code() == ErrorCode::ZERO_RETURN => {}
                Err(error) => return Poll::Ready(Err(this.fail(task, error))),
            }
            return Poll::Ready(Ok(()));
        }
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> AsyncWrite for TlsStream<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_send(task))?;
        Poll::Ready(self.seal(task, &bytes[..bytes.len().min(BATCH)]))
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_send(task))?;
        Poll::Ready(self.seal(task, &join(slices, BATCH)))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_send(task))?;
        Pin::new(&mut self.socket).poll_flush(task)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        if !std::mem::replace(&mut self.has_said_goodbye, true) {
            // It fails only after an error, and the socket is to be shut either way.
            _ = self.tls.shutdown();
        }
        ready!(self.poll_send(task))?;
        Pin::new(&mut self.socket).poll_shutdown(task)
    }
}

/// The encrypted bytes between OpenSSL and the socket.
#[derive(Default)]
struct Records {
    received: BytesMut,
    unsent: BytesMut,
}

impl Read for Records {
    fn read(&mut self, room: &mut [u8]) -> io::Result<usize> {
        if self.received.is_empty() {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        let count = room.len().min(self.received.len());
        self.received.copy_to_slice(&mut room[..count]);
        if self.received.is_empty() {
            self.received = BytesMut::new();
        }
        Ok(count)
    }
}

impl Write for Records {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.unsent.len() > MAX_UNSENT {
            return Err(io::Error::other("the peer does not read"));
        }
        self.unsent.extend_from_slice(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncWriteExt, DuplexStream, duplex};

    use super::*;
    use crate::config::{Tls, TlsOptions};
    use crate::net::tls::{Acceptor, Connector};

    /// A server and its client, with `room` bytes between them.
    async fn pair(room: usize) -> (TlsStream<DuplexStream>, TlsStream<DuplexStream>) {
        let folder = tempfile::tempdir().unwrap();
        let (cert, key) = (folder.path().join("cert"), folder.path().join("key"));
        let identity = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
        std::fs::write(&cert, identity.cert.pem()).unwrap();
        std::fs::write(&key, identity.signing_key.serialize_pem()).unwrap();
        let options = TlsOptions { ca: Some(cert.clone()), ..TlsOptions::default() };
        let acceptor = Acceptor::load(&Tls { cert, key, client_ca: None, crl: None }).unwrap();
        let (connector, (near, far)) = (Connector::load(&options).unwrap(), duplex(room));
        tokio::try_join!(acceptor.accept(near), connector.connect("localhost", far)).unwrap()
    }

    #[tokio::test]
    async fn many_small_packets_share_records_and_come_in_one_read() {
        let (mut server, mut client) = pair(4 * BATCH).await;
        let packets = [IoSlice::new(&[7; 100]); 600];
        assert_eq!(client.write_vectored(&packets).await.unwrap(), 60_000);
        let on_the_wire = poll_fn(|task| server.poll_receive(task)).await.unwrap();
        assert!((60_000..60_100).contains(&on_the_wire), "{on_the_wire}");
    }

    #[tokio::test]
    async fn bytes_pass_a_narrow_socket_whole_and_leave_no_buffer() {
        let (mut server, mut client) = pair(1000).await;
        let sent: Vec<u8> = (0..5 * BATCH).map(|at| (at % 251) as u8).collect();
        let mut received = Vec::new();
        let send = async {
            server.write_all_buf(&mut Buf::chain(&sent[..10], &sent[10..])).await?;
            server.shutdown().await
        };
        tokio::try_join!(send, client.read_to_end(&mut received)).unwrap();
        assert!(received == sent);
        for Records { received, unsent } in [server.tls.get_mut(), client.tls.get_mut()] {
            assert!(!received.try_reclaim(1) && !unsent.try_reclaim(1));
        }
    }

    #[tokio::test]
    async fn a_forged_record_is_invalid_data() {
        let (mut server, mut client) = pair(BATCH).await;
        client.socket.write_all(&[&[23, 3, 3, 0, 32][..], &[0; 32]].concat()).await.unwrap();
        assert_eq!(server.read_u8().await.unwrap_err().kind(), io::ErrorKind::InvalidData);
    }
}
