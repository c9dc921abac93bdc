//! Several nodes with one log, which an engine replicates as a *stream* of records.
//!
//! There are no sockets and no clock here: a driver passes a [`Node`] the engine's answers and the
//! time, and carries out its [`Action`]s. docs/architecture.md has the design.
//!
//! | Part | Its job |
//! |---|---|
//! | `engine` | What is asked of the engine, and what it may answer. |
//! | `record` | What the stream holds. |
//! | `cursor` | The rule by which a record counts, which fences a deposed leader. |
//! | `node` | Changes between the two roles. |
//! | `standby` | Reads the stream into its `copy`, and holds an `election` if the leader is silent. |
//! | `leader` | Ships commits through its `appender`, and has its `trimmer` shorten the stream. |
//! | `watch` | How long the stream is, and whether it is still the one that the folder knows. |
//! | `members` | What the nodes tell each other, outside the stream. |

mod appender;
mod copy;
mod cursor;
mod election;
mod engine;
mod env;
mod halt;
mod leader;
mod members;
mod node;
mod record;
mod settings;
mod standby;
mod status;
mod trimmer;
mod watch;

pub use self::engine::{Answer, Request, RequestId, StreamState};
pub use self::env::Action;
pub use self::halt::Halt;
pub use self::members::HandoverError;
pub use self::node::{Node, leave};
pub use self::settings::Settings;
pub use self::status::{Counts, Directory, Member, Profile, Role, Status};
