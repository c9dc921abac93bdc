//! The parsers of password and ACL files take a path.

use std::fs;
use std::path::Path;

use divvy_mqtt::auth::AuthError;

/// Has `load` read `text`. A refusal has to name the first line that is wrong.
pub fn load<T>(text: &str, load: impl Fn(&Path) -> Result<T, AuthError>) -> Option<T> {
    let load = |text: &str| {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, text).unwrap();
        load(file.path())
    };
    let wrong_line = match load(text) {
        Ok(loaded) => return Some(loaded),
        Err(AuthError::Invalid { line, .. }) => line,
        Err(other) => panic!("{other}"),
    };
    let first_lines = |count| text.split_inclusive('\n').take(count).collect::<String>();
    assert!(load(&first_lines(wrong_line)).is_err(), "line {wrong_line} is not the wrong one");
    assert!(load(&first_lines(wrong_line - 1)).is_ok(), "a line before {wrong_line} is wrong");
    None
}
