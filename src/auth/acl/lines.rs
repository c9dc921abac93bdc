//! ACL lines that come with a user or a login, and not from the file.

use std::sync::Arc;

use super::Section;
use super::statement::Statement;
use super::template::CLIENT_ID;
use crate::auth::file;

/// Every session keeps and stores those of its login.
const MAX_BYTES: usize = 16 << 10;

/// Valid lines, as text. They are compiled for each session, so a user without one costs little.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AclLines(Arc<str>);

/// Lines, and how they stand to the ACL file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Grant {
    pub lines: AclLines,
    /// Those of a login are all that the client may do. Those of a stored user stand for its
    /// section of the file, so the file's patterns apply too.
    pub is_of_login: bool,
}

/// The cause is fixed text, so it may be logged whoever sent the lines.
#[derive(Debug, thiserror::Error)]
#[error("ACL line {line}: {cause}")]
pub struct BadLine {
    pub line: usize,
    pub cause: &'static str,
}

impl AclLines {
    /// Leaves out blank lines and comments.
    pub fn parse<S: AsRef<str>>(lines: impl IntoIterator<Item = S>) -> Result<Self, BadLine> {
        let mut text = String::new();
        for (written, line) in lines.into_iter().zip(1..) {
            let bad = |cause| BadLine { line, cause };
            if file::trim(written.as_ref()).contains(['\n', '\r', '\0']) {
                return Err(bad("it holds a line break or U+0000"));
            }
            let Some(statement) = file::statement(written.as_ref()) else { continue };
            if let Statement::User(_) = Statement::parse(statement).map_err(bad)? {
                return Err(bad("a `user` line belongs only in the ACL file"));
            }
            text.extend([statement, "\n"]);
            if text.len() > MAX_BYTES {
                return Err(bad("the lines take more than 16 KiB"));
            }
        }
        Ok(Self(text.into()))
    }

    /// Takes back what [`AclLines::text`] gave.
    pub fn from_stored(text: &str) -> Self {
        Self(text.into())
    }

    pub fn text(&self) -> &str {
        &self.0
    }

    /// It may err towards yes.
    pub fn uses_client_id(&self) -> bool {
        self.0.contains(CLIENT_ID)
    }

    pub(super) fn compile(&self) -> Section {
        let mut section = Section::default();
        for statement in self.0.lines().flat_map(Statement::parse) {
            match statement {
                Statement::Topic(access, filter) => section.topics.add_topic(filter, access),
                Statement::Pattern(access, filter) => {
                    section.patterns.get_or_insert_default().add(filter, access);
                }
                Statement::Group(name) => _ = section.groups.insert(name.into()),
                Statement::CloseGroups => section.closes_all_groups = true,
                Statement::User(_) => {}
            }
        }
        section
    }
}
