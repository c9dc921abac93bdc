//! Clients' sockets, watched by one epoll set for each network thread.
//!
//! Tokio watches that set and not the sockets, since its own record of a socket takes 256 bytes, a
//! fifth of an idle connection. A record here takes 24.

use std::cell::RefCell;
use std::io::{self, IoSlice, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::os::fd::AsRawFd;
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use mio::unix::SourceFd;
use mio::{Events, Interest, Registry, Token};
use slab::Slab;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::runtime::Handle;
use tokio::task::{coop, yield_now};

use super::readable::Readable;

/// So many sockets are read and answered before the next are, while they are still in the caches.
const SOCKETS_PER_LOOK: usize = 250;
const UNWATCHED: u32 = u32::MAX;
const STAGING_SIZE: usize = 64 << 10;

thread_local! {
    static WATCHED: RefCell<Watched> = RefCell::default();
    /// For reads into memory that is not initialised, as those of TLS and WebSocket are.
    static STAGING: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

#[derive(Default)]
struct Watched {
    /// Present while a [`SocketWatcher`] runs on this thread.
    registry: Option<Registry>,
    sockets: Slab<Readiness>,
}

struct Readiness {
    task: Waker,
    read: Direction,
    write: Direction,
    /// No further event will tell of the end of the stream.
    has_ended: bool,
    /// The first event comes at once, since a new socket can be written to.
    has_had_event: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Ready,
    Blocked,
    /// Blocked, and the task is to be woken when that changes.
    Awaited,
}

impl Direction {
    /// Returns whether it was awaited.
    fn set_ready(&mut self) -> bool {
        std::mem::replace(self, Self::Ready) == Self::Awaited
    }
}

/// Wakes the tasks of one thread's sockets.
pub(super) struct SocketWatcher {
    epoll: mio::Poll,
    has_events: Readable,
    registry: Registry,
}

impl SocketWatcher {
    pub fn new(runtime: &Handle) -> io::Result<Self> {
        let (epoll, _entered) = (mio::Poll::new()?, runtime.enter());
        let (has_events, registry) =
            (Readable::new(epoll.registry())?, epoll.registry().try_clone()?);
        Ok(Self { epoll, has_events, registry })
    }

    /// It has to be polled before any task uses a socket. It never ends.
    pub async fn run(mut self) {
        // Room that is never touched takes no memory, while each growth would leave some behind.
        WATCHED
            .set(Watched { registry: Some(self.registry), sockets: Slab::with_capacity(1 << 16) });
        let mut events = Events::with_capacity(SOCKETS_PER_LOOK);
        let mut look_for_many = || {
            self.epoll.poll(&mut events, Some(Duration::ZERO))?;
            let may_have_more = wake_tasks(&events) == SOCKETS_PER_LOOK;
            may_have_more.then_some(()).ok_or(io::ErrorKind::WouldBlock.into())
        };
        loop {
            _ = self.has_events.take(&mut look_for_many).await;
            yield_now().await;
        }
    }
}

/// Returns how many events there were.
fn wake_tasks(events: &Events) -> usize {
    WATCHED.with_borrow_mut(|watched| {
        let note = |event: &&mio::event::Event| {
            let Some(socket) = watched.sockets.get_mut(event.token().0) else { return };
            let has_ended = event.is_read_closed() || event.is_error();
            (socket.has_ended, socket.has_had_event) = (socket.has_ended | has_ended, true);
            let can_read = event.is_readable() || has_ended;
            let can_write = event.is_writable() || event.is_write_closed() || event.is_error();
            if (can_read && socket.read.set_ready()) | (can_write && socket.write.set_ready()) {
                socket.task.wake_by_ref();
            }
        };
        events.iter().inspect(note).count()
    })
}

/// A client's TCP connection. Once it has been polled it stays on that thread, with one task at a
/// time.
pub(crate) struct Socket {
    stream: TcpStream,
    key: u32,
}

impl Socket {
    pub fn new(stream: mio::net::TcpStream) -> Self {
        Self { stream: stream.into(), key: UNWATCHED }
    }

    /// For a new socket: whether the other end has closed already, however much is unread.
    pub fn poll_has_ended(&mut self, task: &mut Context<'_>) -> Poll<io::Result<bool>> {
        WATCHED.with_borrow_mut(|watched| {
            if self.key == UNWATCHED {
                self.key = watched.add(&self.stream, task.waker())?;
            }
            let socket = &mut watched.sockets[self.key as usize];
            if socket.has_had_event {
                return Poll::Ready(Ok(socket.has_ended));
            }
            socket.write = Direction::Awaited;
            socket.task.clone_from(task.waker());
            Poll::Pending
        })
    }

    /// Waits for input or its end, and takes none of it.
    pub fn poll_input(&mut self, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_transfer(task, (|it| &mut it.read, 0), |stream| stream.peek(&mut [0]))
            .map_ok(drop)
    }

    pub fn peek(&self, room: &mut [u8]) -> io::Result<usize> {
        self.stream.peek(room)
    }

    #[inline]
    fn poll_read_into(
        &mut self,
        task: &mut Context<'_>,
        room: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_transfer(task, (|it| &mut it.read, room.len()), |mut stream| stream.read(room))
    }

    /// Tries `transfer` if the socket may be ready. One that moves less than `offered` has used up
    /// the readiness, which saves the call that would only say so.
    #[inline]
    fn poll_transfer(
        &mut self,
        task: &mut Context<'_>,
        (direction, offered): (fn(&mut Readiness) -> &mut Direction, usize),
        mut transfer: impl FnMut(&TcpStream) -> io::Result<usize>,
    ) -> Poll<io::Result<usize>> {
        // A library that loops while there is input must not keep the thread for good.
        let budget = ready!(coop::poll_proceed(task));
        WATCHED.with_borrow_mut(|watched| {
            if self.key == UNWATCHED {
                self.key = watched.add(&self.stream, task.waker())?;
            }
            let socket = &mut watched.sockets[self.key as usize];
            while *direction(socket) == Direction::Ready {
                match transfer(&self.stream) {
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => break,
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                    outcome => {
                        let is_short = outcome.as_ref().is_ok_and(|it| (1..offered).contains(it));
                        if is_short && !socket.has_ended {
                            *direction(socket) = Direction::Blocked;
                        }
                        budget.made_progress();
                        return Poll::Ready(outcome);
                    }
                }
            }
            *direction(socket) = Direction::Awaited;
            socket.task.clone_from(task.waker());
            Poll::Pending
        })
    }
}

impl Watched {
    #[cold]
    fn add(&mut self, stream: &TcpStream, task: &Waker) -> io::Result<u32> {
        let registry = self.registry.as_ref().ok_or(io::Error::other("not a network thread"))?;
        let key = self.sockets.vacant_key();
        let interest = Interest::READABLE | Interest::WRITABLE;
        registry.register(&mut SourceFd(&stream.as_raw_fd()), Token(key), interest)?;
        let (read, write) = (Direction::Ready, Direction::Ready);
        let task = task.clone();
        self.sockets.insert(Readiness {
            task,
            read,
            write,
            has_ended: false,
            has_had_event: false,
        });
        Ok(key as u32)
    }
}

/// Closing the socket takes it out of the epoll set.
impl Drop for Socket {
    fn drop(&mut self) {
        if self.key != UNWATCHED {
            _ = WATCHED.try_with(|it| it.borrow_mut().sockets.try_remove(self.key as usize));
        }
    }
}

impl AsyncRead for Socket {
    #[inline]
    fn poll_read(
        self: Pin<&mut Self>,
        task: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        if buffer.initialized().len() == buffer.capacity() {
            let count = ready!(this.poll_read_into(task, buffer.initialize_unfilled()))?;
            buffer.advance(count);
            return Poll::Ready(Ok(()));
        }
        // Copying what comes costs less than zeroing all the room for it.
        STAGING.with_borrow_mut(|staging| {
            staging.resize(STAGING_SIZE, 0);
            let room = &mut staging[..buffer.remaining().min(STAGING_SIZE)];
            let count = ready!(this.poll_read_into(task, room))?;
            buffer.put_slice(&room[..count]);
            Poll::Ready(Ok(()))
        })
    }
}

impl AsyncWrite for Socket {
    #[inline]
    fn poll_write(
        self: Pin<&mut Self>,
        task: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let write = |mut stream: &TcpStream| stream.write(bytes);
        self.get_mut().poll_transfer(task, (|it| &mut it.write, bytes.len()), write)
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        task: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let write = |mut stream: &TcpStream| stream.write_vectored(slices);
        self.get_mut().poll_transfer(task, (|it| &mut it.write, 0), write)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(self.stream.shutdown(Shutdown::Write))
    }
}
