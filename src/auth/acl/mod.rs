//! Mosquitto's ACL file, compiled once and shared by all connections.

mod access;
mod lines;
mod rules;
mod scope;
mod statement;
mod template;

use std::path::Path;
use std::sync::Arc;

use access::Access;
pub use lines::{AclLines, BadLine, Grant};
use rules::{Node, Rules};
pub use scope::AclScope;
use statement::Statement;
use template::{CLIENT_ID, Names, USER};

use super::file::{self, AuthError};
use crate::collections::{Map, Set};
use crate::topic::without_prefix;

/// The default is for a broker without the file, whose clients may still have lines of their own.
#[derive(Default)]
pub struct Acl {
    has_file: bool,
    anonymous: Option<Arc<Section>>,
    users: Map<Box<str>, Arc<Section>>,
    common: Arc<Common>,
}

/// The lines under one `user`, or before the first, or those of a [`Grant`].
#[derive(Default)]
struct Section {
    topics: Rules,
    groups: Set<Box<str>>,
    /// Only in a grant, as is the next. In the file such lines are for every client.
    patterns: Option<Box<Patterns>>,
    closes_all_groups: bool,
}

#[derive(Default)]
struct Patterns {
    rules: Rules,
    uses_client_id: bool,
    denies_by_client_id: bool,
    denies_by_user: bool,
}

/// What applies to every client.
#[derive(Default)]
struct Common {
    patterns: Patterns,
    /// The ShareNames that some `group` line names.
    closed_groups: Set<Box<str>>,
    closes_all_groups: bool,
}

impl Acl {
    pub fn load(file: &Path) -> Result<Self, AuthError> {
        let mut sections = Map::<Option<Box<str>>, Section>::default();
        let (mut common, mut user) = (Common::default(), None);
        file::for_each_statement(file, |text| {
            match Statement::parse(text)? {
                Statement::User(name) => user = Some(name.into()),
                Statement::Pattern(access, filter) => common.patterns.add(filter, access),
                Statement::Topic(access, filter) => {
                    sections.entry(user.clone()).or_default().topics.add_topic(filter, access);
                }
                Statement::Group(name) => {
                    sections.entry(user.clone()).or_default().groups.insert(name.into());
                    common.closed_groups.insert(name.into());
                }
                Statement::CloseGroups => common.closes_all_groups = true,
            }
            Ok(())
        })?;
        let anonymous = sections.remove(&None).map(Arc::new);
        let users = sections.into_iter().filter_map(|(user, lines)| Some((user?, lines.into())));
        Ok(Self { has_file: true, anonymous, users: users.collect(), common: common.into() })
    }

    pub fn has_file(&self) -> bool {
        self.has_file
    }

    /// Those with a section in the file.
    pub fn users(&self) -> impl Iterator<Item = &str> {
        self.users.keys().map(|user| &**user)
    }

    pub fn has_section_of(&self, user: &str) -> bool {
        self.users.contains_key(user)
    }

    /// `None` if everything is allowed.
    pub fn permissions(
        &self,
        user: Option<&str>,
        client_id: &str,
        grant: Option<Grant>,
    ) -> Option<Permissions> {
        let own = match &grant {
            Some(grant) => Some(Arc::new(grant.lines.compile())),
            None if !self.has_file => return None,
            None => user.map_or(self.anonymous.as_ref(), |user| self.users.get(user)).cloned(),
        };
        let as_level = |name: &str| (!name.contains(['/', '+', '#'])).then(|| name.into());
        let names = Names {
            client_id: as_level(client_id),
            user: user.and_then(as_level),
            is_any_client: false,
        };
        let (common, grant) = (self.common.clone(), grant.map(Box::new));
        let mut permissions = Permissions { own, common, grant, uses_patterns: true, names };
        let suits = permissions.patterns().all(|patterns| patterns.suit(user, client_id));
        permissions.uses_patterns = suits;
        Some(permissions)
    }

    /// At least what the user may do under any one client id that begins with `start`. It must
    /// never decide a client's access.
    pub fn permissions_of_any_client(
        &self,
        user: Option<&str>,
        start: &str,
        grant: Option<Grant>,
    ) -> Option<Permissions> {
        let mut permissions = self.permissions(user, start, grant)?;
        let uses_client_id = permissions.patterns().any(|patterns| patterns.uses_client_id);
        permissions.names.is_any_client = uses_client_id;
        Some(permissions)
    }

    /// Whether some pattern has `%c`.
    pub fn uses_client_id(&self) -> bool {
        self.common.patterns.uses_client_id
    }
}

impl Patterns {
    fn add(&mut self, filter: &str, access: Access) {
        self.rules.add_pattern(filter, access);
        self.uses_client_id |= filter.contains(CLIENT_ID);
        self.denies_by_client_id |= access == Access::DENY && filter.contains(CLIENT_ID);
        self.denies_by_user |= access == Access::DENY && filter.contains(USER);
    }

    fn suit(&self, user: Option<&str>, client_id: &str) -> bool {
        suits_patterns(client_id, self.denies_by_client_id)
            && user.is_none_or(|user| suits_patterns(user, self.denies_by_user))
    }
}

/// Whether patterns may grant anything to a client of this name. As in Mosquitto, a wildcard
/// forfeits them. A slash matches no level, so it does too where that would dodge a denial.
fn suits_patterns(name: &str, is_in_a_denial: bool) -> bool {
    !(name.contains(['+', '#']) || is_in_a_denial && name.contains('/'))
}

/// What one client may do.
pub struct Permissions {
    own: Option<Arc<Section>>,
    common: Arc<Common>,
    /// What `own` was compiled from, unless that is the file.
    grant: Option<Box<Grant>>,
    uses_patterns: bool,
    names: Names,
}

impl Permissions {
    pub fn grant(&self) -> Option<&Grant> {
        self.grant.as_deref()
    }

    #[inline]
    pub fn may_write(&self, topic: &[u8]) -> bool {
        self.access(topic).allows(Access::WRITE)
    }

    #[inline]
    pub fn may_read(&self, topic: &[u8]) -> bool {
        self.access(topic).allows(Access::READ)
    }

    /// `filter` is valid and not shared: of a shared one, the part after the ShareName.
    pub fn read_scope(&self, filter: &str) -> AclScope {
        if self.names.is_any_client {
            return AclScope::Some;
        }
        scope::of(filter, self.roots(without_prefix(filter).as_bytes()), &self.names)
    }

    pub fn may_join(&self, share_name: &str) -> bool {
        let is_closed = self.common.closes_all_groups
            || self.common.closed_groups.contains(share_name)
            || self.own.as_ref().is_some_and(|own| own.closes_all_groups);
        !is_closed || self.own.as_ref().is_some_and(|own| own.groups.contains(share_name))
    }

    fn access(&self, topic: &[u8]) -> Access {
        let levels = topic.split(|&byte| byte == b'/');
        let roots = self.roots(topic);
        let sum =
            roots.fold(Access::NONE, |sum, root| sum | root.access(levels.clone(), &self.names));
        // Another client id may escape the denial.
        let can_escape =
            self.names.is_any_client && self.patterns().any(|it| it.denies_by_client_id);
        if can_escape { sum.without_pattern_denials() } else { sum }
    }

    #[inline]
    fn roots(&self, topic: &[u8]) -> impl Iterator<Item = &Node> {
        let topics = self.own.as_ref().and_then(|own| own.topics.root(topic));
        let patterns = self.patterns().filter_map(move |it| it.rules.root(topic));
        topics.into_iter().chain(patterns)
    }

    #[inline]
    fn patterns(&self) -> impl Iterator<Item = &Patterns> {
        let own = self.own.as_ref().and_then(|own| own.patterns.as_deref());
        let is_of_login = self.grant.as_ref().is_some_and(|grant| grant.is_of_login);
        let common = (!is_of_login).then_some(&self.common.patterns);
        own.into_iter().chain(common).filter(|_| self.uses_patterns)
    }
}
