//! `divvy users`

use std::error::Error;
use std::fs;
use std::path::PathBuf;

use ureq::http::Method;

use super::Outcome;
use super::api::{Api, Selection};
use super::console::Console;
use super::locate::Target;
use super::passwd::ask_for_password;
use super::table::Column::{self, Number, Text};
use super::table::fields;
use super::text::{NONE, counted, moment, printable};
use crate::admin::access_model::{Saved, SavedUser, User, UserDetails, UserSettings};
use crate::admin::model::Affected;
use crate::auth::Hash;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    verb: Option<Verb>,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    console: Console,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Add a user, or change one. The password is asked for, or is the first line of the input.
    ///
    /// The first user turns logins on: a listener then admits anonymous clients only if it says
    /// allow_anonymous = true.
    Add(Wanted),
    /// Show a user's ACL lines and sessions.
    Show {
        /// The user's name.
        name: String,
    },
    /// Remove a user, disconnect its clients and end their sessions.
    ///
    /// Certificates and tokens with its name are refused from then on, until it is added again.
    Remove {
        /// The user's name.
        name: String,
        /// Forget the name too, so that its certificates and tokens log in like any others.
        #[arg(long)]
        forget: bool,
    },
}

#[derive(clap::Args)]
struct Wanted {
    /// The name that its clients log in with.
    name: String,
    /// Generate a password, and print it this once.
    #[arg(short, long, group = "password")]
    generate: bool,
    /// Take this hash, as from a password file.
    #[arg(long, group = "password")]
    hash: Option<String>,
    /// Change only the ACL lines.
    #[arg(long, group = "password")]
    keep_password: bool,
    /// What it may do, such as 'topic write pumps/7/#'. May be repeated, and replaces its lines.
    #[arg(short, long, value_name = "LINE", group = "lines")]
    acl: Vec<String>,
    /// Read its ACL lines from this file.
    #[arg(long, value_name = "FILE", group = "lines")]
    acl_file: Option<PathBuf>,
    /// Take its lines away. The broker's ACL file then decides, and without one it may do anything.
    #[arg(long, group = "lines")]
    no_acl: bool,
}

const USERS: &[Column<User>] = &[
    Text("USER", |user| user.name.clone()),
    Number("SESSIONS", |user| user.sessions.to_string()),
    Text("CHANGED", |user| moment(user.changed_at)),
    Text("ACL", |user| acl_lines(user).join("; ")),
];

pub fn run(Arguments { verb, selection, target, console }: &Arguments) -> Outcome {
    let api = &Api::of(target)?;
    match verb {
        None => console.list(&api.list("users", &[], selection)?, USERS, "No users."),
        Some(Verb::Add(wanted)) => add(api, console, wanted),
        Some(Verb::Show { name }) => console.show(&api.get("user", &[("name", name)])?, describe),
        Some(Verb::Remove { name, forget }) => {
            let query =
                &[("name", name.as_str()), ("forget", if *forget { "true" } else { "false" })];
            let ended: Affected = api.call(Method::DELETE, "user", query)?;
            let sessions = counted(ended.count, "session");
            console.report(&ended, &format!("Removed {name}, and ended {sessions}."))
        }
    }
}

fn add(api: &Api, console: &Console, wanted: &Wanted) -> Outcome {
    let query = &[("name", wanted.name.as_str())];
    if wanted.keep_password {
        api.get::<UserDetails>("user", query)?;
    }
    let answer: Saved<SavedUser> = api.put("user", query, &wanted.settings()?)?;
    for address in &answer.closed_listeners {
        eprintln!("Logins are on now: {address} no longer admits anonymous clients.");
    }
    for address in &answer.open_listeners {
        eprintln!("Warning: {address} also admits anonymous clients, by allow_anonymous = true.");
    }
    let SavedUser { name, created, password } = &answer.saved;
    let sentence = printable(&format!("{} {name}.", if *created { "Added" } else { "Changed" }));
    // A script takes the output for the password.
    if password.is_some() && !console.json {
        eprintln!("{sentence} Its password is shown only this once:");
    }
    console.show(&answer, |_| password.clone().unwrap_or(sentence))
}

impl Wanted {
    fn settings(&self) -> Result<UserSettings, Box<dyn Error>> {
        let acl = match &self.acl_file {
            Some(file) => {
                let unreadable = |cause| format!("cannot read {}: {cause}", file.display());
                let text = fs::read_to_string(file).map_err(unreadable)?;
                Some(Some(text.lines().map(Into::into).collect()))
            }
            None if self.acl.is_empty() => self.no_acl.then_some(None),
            None => Some(Some(self.acl.clone())),
        };
        let (password_hash, generate_password) = (self.hash.clone(), self.generate);
        let mut settings =
            UserSettings { acl, password_hash, generate_password, ..Default::default() };
        if !self.generate && !self.keep_password && self.hash.is_none() {
            match String::from_utf8(ask_for_password()?) {
                Ok(password) => settings.password = Some(password),
                // JSON cannot carry it.
                Err(binary) => {
                    settings.password_hash = Some(Hash::of_password(binary.as_bytes(), None)?)
                }
            }
        }
        Ok(settings)
    }
}

fn acl_lines(user: &User) -> Vec<String> {
    match &user.acl {
        None => vec![NONE.into()],
        Some(lines) if lines.is_empty() => vec!["(grants nothing)".into()],
        Some(lines) => lines.clone(),
    }
}

fn describe(UserDetails { user, client_ids }: &UserDetails) -> String {
    let mut rows = vec![("User", user.name.clone()), ("Changed", moment(user.changed_at))];
    rows.extend(acl_lines(user).into_iter().map(|line| ("ACL", line)));
    rows.push(("Sessions", user.sessions.to_string()));
    rows.extend(client_ids.iter().map(|client_id| ("Client", client_id.clone())));
    fields(&rows)
}
