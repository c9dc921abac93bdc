//! Lists in pages. A cursor names the first item of a page, so items that come and go while a
//! list is read do not make others repeat or go missing.

use serde::Deserialize;

use crate::admin::model::Page;

const DEFAULT_LIMIT: usize = 100;
const MAX_LIMIT: usize = 1000;

#[derive(Deserialize)]
pub struct Paging {
    pub cursor: Option<String>,
    limit: Option<usize>,
    #[serde(default)]
    search: String,
}

impl Paging {
    pub fn limit(&self) -> usize {
        self.limit.unwrap_or(DEFAULT_LIMIT).clamp(1, MAX_LIMIT)
    }

    pub fn has_search(&self) -> bool {
        !self.search.is_empty()
    }

    /// Whether `text` holds what is searched for, in any ASCII case.
    pub fn finds(&self, text: impl AsRef<[u8]>) -> bool {
        let (text, wanted) = (text.as_ref(), self.search.as_bytes());
        wanted.is_empty() || text.windows(wanted.len()).any(|it| it.eq_ignore_ascii_case(wanted))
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
        if let Some(cursor) = &self.cursor {
            all.retain(|item| name(item) >= cursor.as_str());
        }
        let next = (all.len() > self.limit())
            .then(|| name(all.select_nth_unstable_by(self.limit(), order).1).to_owned());
        all.truncate(self.limit());
        all.sort_unstable_by(order);
        Page { items: all.into_iter().filter_map(describe).collect(), total, next }
    }
}
