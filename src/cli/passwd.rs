//! `divvy passwd`

use std::error::Error;
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, BufRead, ErrorKind, IsTerminal, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{self, Path, PathBuf};

use super::Outcome;
use crate::auth::{
    Hash, MAX_ITERATIONS, MAX_PASSWORD_BYTES, check_line_ends, check_user_name, with_user,
    without_user,
};

const OWNER_ONLY: u32 = 0o600;
const GROUP_ACCESS: u32 = 0o060;

#[derive(clap::Args)]
pub struct Arguments {
    /// The password file. It is made if it is missing.
    file: PathBuf,
    /// The user to add, change or delete.
    user: String,
    /// Remove the user.
    #[arg(short = 'D', long)]
    delete: bool,
    /// PBKDF2 iterations [default: 210000, or 10000 for a password of 20 bytes or more]
    #[arg(long, value_name = "COUNT", conflicts_with = "delete")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_ITERATIONS)))]
    iterations: Option<u32>,
}

pub fn run(arguments: &Arguments) -> Outcome {
    let Arguments { file, user, delete, iterations } = arguments;
    check_user_name(user)?;
    let outcome = if *delete {
        let missing = || io::Error::other(format!("there is no user {user:?}"));
        rewrite(file, |text| without_user(text, user).ok_or_else(missing))
    } else {
        let hash = Hash::of_password(&ask_for_password()?, *iterations)?;
        rewrite(file, |text| Ok(with_user(text, user, &hash)))
    };
    Ok(outcome.map_err(|cause| format!("cannot update {}: {cause}", file.display()))?)
}

pub fn ask_for_password() -> Result<Vec<u8>, Box<dyn Error>> {
    if !io::stdin().is_terminal() {
        return Ok(first_line(io::stdin().lock())?);
    }
    let password = rpassword::prompt_password("Password: ")?;
    if password != rpassword::prompt_password("Password again: ")? {
        return Err("the two passwords differ".into());
    }
    Ok(password.into())
}

fn first_line(input: impl BufRead) -> io::Result<Vec<u8>> {
    let bounded = input.take((MAX_PASSWORD_BYTES + "\r\n".len()) as u64);
    let mut line = bounded.split(b'\n').next().transpose()?.unwrap_or_default();
    line.pop_if(|last| *last == b'\r');
    Ok(line)
}

/// Replaces the file atomically: a reader sees the old text or the new, even after a crash.
fn rewrite(file: &Path, edit: impl FnOnce(&str) -> io::Result<String>) -> io::Result<()> {
    // Replace what a symbolic link points to, not the link.
    let file = if file.is_symlink() { fs::canonicalize(file)? } else { path::absolute(file)? };
    // Two runs at once must not lose a change. The file itself is replaced, so it cannot be locked.
    let folder = File::open(file.parent().unwrap_or(&file))?;
    folder.lock()?;
    let (text, original) = match File::open(&file) {
        Ok(original) => (io::read_to_string(&original)?, Some(original.metadata()?)),
        Err(error) if error.kind() == ErrorKind::NotFound => (String::new(), None),
        Err(error) => return Err(error),
    };
    check_line_ends(&text).map_err(io::Error::other)?;
    let text = edit(&text)?;
    let draft = file.with_added_extension("divvy-new");
    // A run that was killed may have left one.
    let _ = fs::remove_file(&draft);
    write_draft(&draft, &text, original.as_ref())
        .and_then(|()| fs::rename(&draft, &file))
        .inspect_err(|_| drop(fs::remove_file(&draft)))?;
    folder.sync_all()
}

fn write_draft(path: &Path, text: &str, original: Option<&Metadata>) -> io::Result<()> {
    let mut draft = File::options().write(true).create_new(true).mode(OWNER_ONLY).open(path)?;
    // The broker may read the file as its owner or through its group.
    if let Some(original) = original {
        fchown(&draft, Some(original.uid()), Some(original.gid()))?;
        draft
            .set_permissions(Permissions::from_mode(OWNER_ONLY | original.mode() & GROUP_ACCESS))?;
    }
    draft.write_all(text.as_bytes())?;
    draft.sync_all()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn append(file: &Path) {
        rewrite(file, |text| Ok(format!("{text}x"))).unwrap();
    }

    #[test]
    fn a_file_is_private_but_for_the_group_access_it_had() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("passwd");
        let mode = || file.metadata().unwrap().mode() & 0o777;
        append(&file);
        assert_eq!(mode(), 0o600);
        fs::set_permissions(&file, Permissions::from_mode(0o644)).unwrap();
        append(&file);
        assert_eq!(mode(), 0o640);
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }

    #[test]
    fn runs_at_once_through_a_link_lose_no_change() {
        let folder = tempfile::tempdir().unwrap();
        let (file, link) = (folder.path().join("passwd"), folder.path().join("link"));
        append(&file);
        std::os::unix::fs::symlink(&file, &link).unwrap();
        std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(|| append(&link)))));
        assert_eq!(fs::read_to_string(&file).unwrap(), "xxxxx");
        assert!(link.is_symlink());
    }

    #[test]
    fn a_file_with_lone_carriage_returns_is_refused_and_keeps_its_users() {
        const USERS: &str = "ada:$6$a$a\rbo:$6$b$b\r";
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("passwd");
        fs::write(&file, USERS).unwrap();
        let error = rewrite(&file, |text| Ok(with_user(text, "ada", "$6$c$c"))).unwrap_err();
        assert!(error.to_string().contains("carriage return"), "{error}");
        assert_eq!(fs::read_to_string(&file).unwrap(), USERS);
    }

    #[test]
    fn a_piped_password_loses_only_its_line_ending() {
        for input in [" a b ", " a b \n", " a b \r\nmore\n"] {
            assert_eq!(first_line(input.as_bytes()).unwrap(), b" a b ");
        }
    }

    #[test]
    fn the_cost_follows_the_length_unless_it_is_given() {
        let hash = Hash::of_password;
        assert!(hash(&[b'x'; 19], None).unwrap().starts_with("$7$210000$"));
        assert!(hash(&[b'x'; 20], None).unwrap().starts_with("$7$10000$"));
        assert!(hash(b"x", Some(7)).unwrap().starts_with("$7$7$"));
        assert!(hash(b"", None).is_err());
        assert!(hash(&first_line(io::BufReader::new(io::repeat(b'x'))).unwrap(), None).is_err());
    }
}
