//! A level of a pattern that holds `%c` or `%u`.

pub const CLIENT_ID: &str = "%c";
pub const USER: &str = "%u";

/// What the placeholders stand for. `None` matches nothing.
pub struct Names {
    pub client_id: Option<Box<str>>,
    pub user: Option<Box<str>>,
    /// `%c` then matches the rest of its level, if that starts with `client_id`.
    pub is_any_client: bool,
}

#[derive(PartialEq, Eq)]
pub struct Template(Box<[Piece]>);

#[derive(PartialEq, Eq)]
enum Piece {
    Text(Box<str>),
    ClientId,
    User,
}

impl Template {
    /// `None` for a level without a placeholder.
    pub fn parse(level: &str) -> Option<Self> {
        let (mut pieces, mut rest) = (Vec::new(), level);
        while let Some(start) = [CLIENT_ID, USER].iter().filter_map(|mark| rest.find(mark)).min() {
            let (text, tail) = rest.split_at(start);
            pieces.extend(Piece::text(text));
            pieces.push(if tail.starts_with(USER) { Piece::User } else { Piece::ClientId });
            rest = &tail[USER.len()..];
        }
        (!pieces.is_empty()).then(|| Self(pieces.into_iter().chain(Piece::text(rest)).collect()))
    }

    #[inline]
    pub fn matches(&self, level: &[u8], names: &Names) -> bool {
        let mut rest = level;
        for piece in &self.0 {
            let Some(tail) = piece.value(names).and_then(|value| rest.strip_prefix(value)) else {
                return false;
            };
            if names.is_any_client && matches!(piece, Piece::ClientId) {
                return true;
            }
            rest = tail;
        }
        rest.is_empty()
    }

    /// The one level that matches, if any does.
    pub fn fill(&self, names: &Names) -> Option<Vec<u8>> {
        let values: Option<Vec<_>> = self.0.iter().map(|piece| piece.value(names)).collect();
        Some(values?.concat())
    }
}

impl Piece {
    fn text(text: &str) -> Option<Self> {
        (!text.is_empty()).then(|| Self::Text(text.into()))
    }

    #[inline]
    fn value<'a>(&'a self, names: &'a Names) -> Option<&'a [u8]> {
        let value = match self {
            Self::Text(text) => text,
            Self::ClientId => names.client_id.as_ref()?,
            Self::User => names.user.as_ref()?,
        };
        Some(value.as_bytes())
    }
}
