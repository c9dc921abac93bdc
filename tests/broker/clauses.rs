//! Every numbered statement of the standards is cited by a test here, or has its reason in
//! docs/conformance.md.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

const PAGE: &str = include_str!("../../docs/conformance.md");

struct Standard {
    name: &'static str,
    /// What its citations start with.
    prefix: &'static str,
    /// The last statement of each section.
    sections: &'static str,
}

/// In the order of the page's columns.
const STANDARDS: [Standard; 2] = [
    Standard {
        name: "5.0",
        prefix: "[MQTT-",
        sections: "1.5.4-3 1.5.5-1 1.5.7-1 2.1.3-1 2.2.1-6 2.2.2-1 3.1.0-2 3.1.2-30 3.1.3-12 \
            3.1.4-6 3.2.0-2 3.2.2-22 3.3.1-13 3.3.2-20 3.3.4-10 3.4.2-3 3.5.2-3 3.6.1-1 3.6.2-3 \
            3.7.2-3 3.8.1-1 3.8.3-5 3.8.4-8 3.9.2-2 3.9.3-2 3.10.1-1 3.10.3-2 3.10.4-6 3.11.2-2 \
            3.11.3-2 3.12.4-1 3.14.0-1 3.14.1-1 3.14.2-4 3.14.4-3 3.15.1-1 3.15.2-3 4.1.0-2 \
            4.2.0-1 4.3.1-1 4.3.2-5 4.3.3-13 4.4.0-2 4.5.0-2 4.6.0-6 4.7.0-1 4.7.1-2 4.7.2-1 \
            4.7.3-4 4.8.2-6 4.9.0-3 4.12.0-7 4.12.1-2 4.13.1-1 4.13.2-1 6.0.0-4",
    },
    Standard {
        name: "3.1.1",
        prefix: "[MQTT3-",
        sections: "1.5.3-3 2.2.2-2 2.3.1-7 3.1.0-2 3.1.2-24 3.1.3-11 3.1.4-5 3.2.0-1 3.2.2-6 \
            3.3.1-12 3.3.2-3 3.3.4-1 3.3.5-2 3.6.1-1 3.8.1-1 3.8.3-4 3.8.4-6 3.9.3-2 3.10.1-1 \
            3.10.3-2 3.10.4-6 3.12.4-1 3.14.1-1 3.14.4-3 4.1.0-2 4.3.1-1 4.3.2-2 4.3.3-2 4.4.0-1 \
            4.5.0-2 4.6.0-6 4.7.1-3 4.7.2-1 4.7.3-4 4.8.0-2 6.0.0-4 7.0.0-2 7.1.1-1 7.1.2-1",
    },
];

/// MQTT 5.0 starts this section at 2.
const UNUSED_NUMBER: &str = "2.2.1-1";

/// Reads a list such as `3.8.4-3, -4, 3.9.3-1`.
fn clauses(list: &str) -> Vec<String> {
    let mut section = "";
    let parts = list.split(',').filter_map(|item| item.trim().split_once('-'));
    Vec::from_iter(parts.map(|(stated, number)| {
        section = if stated.is_empty() { section } else { stated };
        format!("{section}-{number}")
    }))
}

impl Standard {
    fn statements(&self) -> BTreeSet<String> {
        let sections = self.sections.split(' ').map(|last| last.split_once('-').unwrap());
        let all = sections.flat_map(|(section, last)| {
            (1..=last.parse().unwrap()).map(move |number: u8| format!("{section}-{number}"))
        });
        all.filter(|clause| clause != UNUSED_NUMBER).collect()
    }

    fn cited_in(&self, path: &Path) -> BTreeSet<String> {
        if path.is_dir() {
            let paths = fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path());
            let others = paths.filter(|path| !path.ends_with(file!()));
            return others.flat_map(|path| self.cited_in(&path)).collect();
        }
        let text = fs::read_to_string(path).unwrap();
        let citations = text.split(self.prefix).skip(1);
        citations.flat_map(|rest| clauses(rest.split_once(']').unwrap().0)).collect()
    }
}

fn listed_as_untested(column: usize) -> BTreeSet<String> {
    let section = PAGE.split("\n## ").find(|it| it.starts_with("Not tested")).unwrap();
    let rows = section.lines().filter(|line| line.starts_with('|')).skip(2);
    rows.flat_map(|row| clauses(row.split('|').nth(2 + column).unwrap())).collect()
}

#[test]
fn each_statement_is_either_tested_or_listed_and_the_page_has_the_counts() {
    for (column, standard) in STANDARDS.iter().enumerate() {
        let (name, all) = (standard.name, standard.statements());
        let tested = standard.cited_in(Path::new("tests/broker"));
        let untested = listed_as_untested(column);
        let none = BTreeSet::new();
        assert_eq!(&tested & &untested, none, "{name}: tested, but listed as untested");
        assert_eq!(&(&tested | &untested) ^ &all, none, "{name}: left out, or no such statement");
        let row = format!("| {name} | {} | {} | {} |", all.len(), tested.len(), untested.len());
        assert!(PAGE.contains(&row), "the page should say {row}");
    }
}
