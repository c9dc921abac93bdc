//! Lists in pages. A cursor names the first item of a page, so items that come and go while a
//! list is read do not make others repeat or go missing.

use serde::Deserialize;

use crate::admin::error::ApiError;
use crate::admin::model::{Page, Place};

const DEFAULT_LIMIT: usize = 100;
/// Each page of names looks at all of them, so a long list is quick only in long pages.
const MAX_LIMIT: usize = 10_000;
/// A page ends early once it holds this much.
pub const PAGE_BYTES: usize = 4 << 20;
/// A page of a search ends after this many messages or bytes, however few it has found.
pub const MAX_SEARCHED: usize = 200_000;
pub const MAX_SEARCHED_BYTES: usize = 256 << 20;

#[derive(Deserialize)]
pub struct Paging {
    pub cursor: Option<String>,
    limit: Option<usize>,
    #[serde(default)]
    search: String,
}

/// In any ASCII case.
pub fn holds_text(bytes: &[u8], wanted: &str) -> bool {
    let Some(first) = wanted.bytes().next() else { return true };
    let is_at = |start: usize| {
        bytes
            .get(start..start + wanted.len())
            .is_some_and(|it| it.eq_ignore_ascii_case(wanted.as_bytes()))
    };
    memchr::memchr2_iter(first.to_ascii_lowercase(), first.to_ascii_uppercase(), bytes).any(is_at)
}

/// For a change. An empty search is more likely an unset variable than a wish to change all.
pub fn refuse_empty(search: Option<&str>) -> Result<(), ApiError> {
    match search {
        Some("") => Err(ApiError::invalid("the search is empty; leave it out to mean all")),
        _ => Ok(()),
    }
}

impl Paging {
    pub fn limit(&self) -> usize {
        self.limit.unwrap_or(DEFAULT_LIMIT).clamp(1, MAX_LIMIT)
    }

    /// For a caller that has searched something other than the names.
    pub fn without_search(self) -> Self {
        Self { search: String::new(), ..self }
    }

    pub fn has_search(&self) -> bool {
        !self.search.is_empty()
    }

    /// Whether `text` holds what is searched for, in any ASCII case.
    pub fn finds(&self, text: impl AsRef<[u8]>) -> bool {
        holds_text(text.as_ref(), &self.search)
    }

    /// The cursor of a list that has no names to go by, and so counts its items.
    pub fn position(&self) -> Result<u64, ApiError> {
        let position = self.cursor.as_deref().map_or(Ok(0), str::parse);
        position.map_err(|_| ApiError::invalid("the cursor must be a number"))
    }

    /// For such a list. Past its end, the page before is its last.
    pub fn place_at(&self, position: u64, length: u64) -> Place {
        let offset = position.min(length);
        let previous = (offset > 0).then(|| offset.saturating_sub(self.limit() as u64).to_string());
        Place { offset, previous }
    }

    /// The asked-for page of a list that is in its order already.
    pub fn cut<T, Item>(
        &self,
        all: Vec<T>,
        describe: impl FnMut(T) -> Item,
    ) -> Result<Page<Item>, ApiError> {
        let length = all.len() as u64;
        let place = self.place_at(self.position()?, length);
        let page = all.into_iter().skip(place.offset as usize).take(self.limit());
        let items: Vec<_> = page.map(describe).collect();
        let end = place.offset + items.len() as u64;
        let next = (end < length).then(|| end.to_string());
        Ok(Page { items, total: Some(length), next, place: Some(place) })
    }

    /// The asked-for page of `all`, by `name`. Only that page is sorted and described.
    pub fn select<T, Item>(
        &self,
        mut all: Vec<T>,
        name: impl Fn(&T) -> &str,
        describe: impl FnMut(T) -> Option<Item>,
    ) -> Page<Item> {
        let order = |left: &T, right: &T| name(left).cmp(name(right));
        all.retain(|item| self.finds(name(item)));
        let total = Some(all.len() as u64);
        let cursor = self.cursor.as_deref().unwrap_or_default();
        let mut earlier: Vec<_> = all.extract_if(.., |item| name(item) < cursor).collect();
        let offset = earlier.len();
        let previous = (offset > 0).then(|| {
            let first = earlier.select_nth_unstable_by(offset.saturating_sub(self.limit()), order);
            name(first.1).to_owned()
        });
        let place = Some(Place { offset: offset as u64, previous });
        // One more than the page, which names the next.
        if all.len() > self.limit() {
            all.select_nth_unstable_by(self.limit(), order);
            all.truncate(self.limit() + 1);
        }
        all.sort_unstable_by(order);
        let mut bytes = 0;
        let page = all.iter().take(self.limit()).take_while(|item| {
            let has_room = bytes < PAGE_BYTES;
            bytes += name(item).len();
            has_room
        });
        let length = page.count();
        let next = all.get(length).map(|item| name(item).to_owned());
        all.truncate(length);
        Page { items: all.into_iter().filter_map(describe).collect(), total, next, place }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_of_long_names_ends_early_and_names_the_next() {
        let names = ["d", "b", "a", "c"].map(|letter| letter.repeat(PAGE_BYTES / 2));
        let paging = Paging { cursor: None, limit: None, search: String::new() };
        let page = paging.select(names.to_vec(), |name| name, |name| name.chars().next());
        assert_eq!(page.items, ['a', 'b']);
        assert!(page.next.as_ref() == Some(&names[3]));
    }
}
