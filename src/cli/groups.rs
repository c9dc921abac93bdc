//! `divvy groups`

use std::error::Error;

use serde::Serialize;
use ureq::http::Method;

use super::api::{Api, Query, Selection};
use super::console::{self, Consent, Console};
use super::locate::Target;
use super::table::Column::{self, Number, Text};
use super::table::{fields, table};
use super::text::{age, counted, latency, moment, or_none, rate, since, size, yes_or_no};
use super::{Outcome, payload};
use crate::admin::model::{Affected, Group, Member, Message};

const DEFAULT_MESSAGES: usize = 20;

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
    /// Show a group, and how fast each member works.
    Show(Named),
    /// List the first 20 waiting or delayed messages, and leave them there.
    Peek(Listing),
    /// Show one waiting, delayed or dead job, with its whole payload.
    Job {
        #[command(flatten)]
        group: Named,
        /// As `peek` and `dead` show it.
        id: String,
        /// Print only the payload, byte for byte.
        #[arg(long, conflicts_with = "json")]
        raw: bool,
    },
    /// Stop dealing messages. The group goes on collecting them.
    Pause(Named),
    /// Deal messages again.
    Resume(Named),
    /// Delete the waiting and delayed messages, or the dead letters.
    Purge {
        #[command(flatten)]
        jobs: Chosen,
        /// Delete the dead letters, and not the waiting messages.
        #[arg(long)]
        dead: bool,
        #[command(flatten)]
        consent: Consent,
    },
    /// List the first 20 dead letters.
    Dead(Listing),
    /// Move dead letters to the back of the backlog.
    Replay(Chosen),
    /// Keep a group, so that it collects messages even with no member.
    Add(Named),
    /// Stop keeping a group, and delete its waiting messages and dead letters.
    Remove {
        #[command(flatten)]
        group: Named,
        #[command(flatten)]
        consent: Consent,
    },
}

#[derive(clap::Args)]
struct Named {
    /// As a member subscribes to it, such as '$share/workers/jobs/#'.
    subscription: String,
}

/// All of a group's jobs, unless some are named or searched for.
#[derive(clap::Args)]
struct Chosen {
    #[command(flatten)]
    group: Named,
    /// Only the job with this id. It can be given more than once.
    #[arg(long = "id", value_name = "ID")]
    ids: Vec<String>,
    /// Only those whose topic, payload or reason contains this text.
    #[arg(short, long, value_name = "TEXT")]
    search: Option<String>,
}

#[derive(clap::Args)]
struct Listing {
    #[command(flatten)]
    group: Named,
    #[command(flatten)]
    selection: Selection,
}

const GROUPS: &[Column<Group>] = &[
    Text("SUBSCRIPTION", |group| group.subscription.clone()),
    Text("STATE", |group| group.state.clone()),
    Text("STRATEGY", |group| group.strategy.clone()),
    Number("MEMBERS", |group| group.members.to_string()),
    Number("BACKLOG", |group| group.backlog.to_string()),
    Number("DELAYED", |group| group.delayed.to_string()),
    Number("OLDEST", |group| or_none(group.oldest_age_seconds.map(age))),
    Number("IN FLIGHT", |group| group.in_flight.to_string()),
    Number("DEAD", |group| group.dead.to_string()),
    Number("IN/S", |group| rate(group.in_per_second)),
    Number("OUT/S", |group| rate(group.out_per_second)),
];

const MEMBERS: &[Column<Member>] = &[
    Text("MEMBER", |member| member.client_id.clone()),
    Text("STATE", |member| member.state.clone()),
    Number("QOS", |member| member.qos.to_string()),
    Number("WINDOW", |member| member.window.to_string()),
    Number("IN FLIGHT", |member| member.in_flight.to_string()),
    Number("DONE", |member| member.completed.to_string()),
    Number("DONE/S", |member| rate(member.per_second)),
    Number("SHARE", |member| format!("{:.0}%", member.share * 100.0)),
    Number("ACK TIME", |member| or_none(member.ack_seconds.map(latency))),
];

const WAITING: &[Column<Message>] = &[
    Text("ID", |message| or_none(message.id.as_ref())),
    Text("TOPIC", |message| message.topic.clone()),
    Number("AGE", |message| since(message.received_at)),
    Number("QOS", |message| message.qos.to_string()),
    Number("PRIORITY", |message| or_none(message.priority)),
    Number("ATTEMPT", |message| message.attempt.unwrap_or(1).to_string()),
    Text("DUE", |message| or_none(message.due_at.map(moment))),
    Number("SIZE", payload::size),
    Text("PAYLOAD", payload::preview),
];

const DEAD: &[Column<Message>] = &[
    Text("ID", |letter| or_none(letter.id.as_ref())),
    Text("TOPIC", |letter| letter.topic.clone()),
    Number("DEAD FOR", |letter| or_none(letter.dead.as_ref().map(|dead| since(dead.time)))),
    Text("CAUSE", |letter| {
        or_none(letter.dead.as_ref().map(|dead| payload::shortened(&dead.cause)))
    }),
    Text("MEMBER", |letter| or_none(letter.dead.as_ref().and_then(|dead| dead.member.as_ref()))),
    Number("SIZE", payload::size),
    Text("PAYLOAD", payload::preview),
];

pub fn run(Arguments { verb, selection, target, console }: &Arguments) -> Outcome {
    if verb.is_some() && selection.search.is_some() {
        return Err("--search goes after the subscription".into());
    }
    let api = &Api::of(target)?;
    let Some(verb) = verb else {
        return console.list(&api.list("groups", &[], selection)?, GROUPS, "No groups.");
    };
    let change = |method, path, group: &Named, verb: &str| {
        let group: Group = api.call(method, path, &group.query())?;
        console.report(&group, &format!("{verb} {}.", group.subscription))
    };
    let messages = |path, Listing { group, selection }: &Listing, columns, if_none| {
        let query = [group.query()[0], payload::wanted_for(console)];
        let limit = selection.limit.or(Some(DEFAULT_MESSAGES));
        let selection = Selection { limit, search: selection.search.clone() };
        console.list(&api.list(path, &query, &selection)?, columns, if_none)
    };
    match verb {
        Verb::Show(group) => show(api, console, &group.query()),
        Verb::Peek(listing) => messages("group/backlog", listing, WAITING, "No waiting messages."),
        Verb::Dead(listing) => messages("group/dead", listing, DEAD, "No dead letters."),
        Verb::Pause(group) => change(Method::POST, "group/pause", group, "Paused"),
        Verb::Resume(group) => change(Method::POST, "group/resume", group, "Resumed"),
        Verb::Add(group) => change(Method::PUT, "group", group, "Added"),
        Verb::Job { group, id, raw } => show_job(api, console, (group, id), *raw),
        Verb::Replay(jobs) => {
            let moved = jobs.change(api, Method::POST, "group/replay")?;
            console.report(&moved, &format!("Replayed {}.", counted(moved.count, "dead letter")))
        }
        Verb::Purge { jobs, dead, consent } => purge(api, console, jobs, *dead, consent),
        Verb::Remove { group, consent } => remove(api, console, &group.query(), consent),
    }
}

impl Named {
    fn query(&self) -> [(&str, &str); 1] {
        [("subscription", &self.subscription)]
    }
}

impl Chosen {
    fn change(&self, api: &Api, method: Method, path: &str) -> Result<Affected, Box<dyn Error>> {
        let (mut query, ids) = (self.group.query().to_vec(), self.ids.join(","));
        query.extend((!self.ids.is_empty()).then_some(("id", ids.as_str())));
        query.extend(self.search.as_deref().map(|search| ("search", search)));
        let affected: Affected = api.call(method, path, &query)?;
        match affected.count {
            0 if !self.ids.is_empty() => Err("no such job is there; nothing was changed".into()),
            _ => Ok(affected),
        }
    }
}

fn show_job(api: &Api, console: &Console, (group, id): (&Named, &str), raw: bool) -> Outcome {
    let query = [group.query()[0], ("id", id), payload::WHOLE];
    for path in ["group/dead", "group/backlog"] {
        match api.list::<Message>(path, &query, &Selection::ALL)?.pop() {
            Some(job) if raw => return console::write(&payload::bytes(&job)),
            Some(job) => return console.show(&job, payload::describe),
            None => {}
        }
    }
    Err("no waiting, delayed or dead job has this id".into())
}

fn show(api: &Api, console: &Console, query: &Query) -> Outcome {
    #[derive(Serialize)]
    struct Details {
        #[serde(flatten)]
        group: Group,
        member_list: Vec<Member>,
    }
    let group = api.get("group", query)?;
    let member_list = api.list("group/members", query, &Selection::ALL)?;
    console.show(&Details { group, member_list }, |Details { group, member_list }| {
        let members = match member_list.is_empty() {
            true => "No members.".into(),
            false => table(MEMBERS, member_list),
        };
        format!("{}\n\n{members}", describe(group))
    })
}

fn describe(group: &Group) -> String {
    fields(&[
        ("Subscription", group.subscription.clone()),
        ("State", group.state.clone()),
        ("Collecting", yes_or_no(group.collecting)),
        ("Ends in", or_none(group.ends_in_seconds.map(age))),
        ("Strategy", group.strategy.clone()),
        ("Kept by", or_none(group.kept_by.as_ref())),
        ("Durable", yes_or_no(group.durable)),
        ("Backlog", format!("{} ({})", group.backlog, size(group.backlog_bytes))),
        ("Delayed", group.delayed.to_string()),
        ("Oldest", or_none(group.oldest_age_seconds.map(age))),
        ("In flight", group.in_flight.to_string()),
        ("Dead letters", group.dead.to_string()),
        ("In", format!("{}/s, {} in all", rate(group.in_per_second), group.received)),
        ("Out", format!("{}/s, {} in all", rate(group.out_per_second), group.completed)),
        ("Redelivered", group.redelivered.to_string()),
        ("Duplicates", group.duplicates.to_string()),
    ])
}

fn purge(api: &Api, console: &Console, jobs: &Chosen, dead: bool, consent: &Consent) -> Outcome {
    let group: Group = api.get("group", &jobs.group.query())?;
    let (path, count, noun) = match dead {
        true => ("group/dead", group.dead, "dead letter"),
        false => ("group/backlog", group.backlog + group.delayed, "waiting message"),
    };
    let which = match (jobs.ids.len(), &jobs.search) {
        (0, None) => counted(count, noun),
        (0, Some(text)) => format!("every {noun} with {text:?}"),
        (named, _) => counted(named as u64, noun),
    };
    consent.obtain(&format!("delete {which} of {}", group.subscription))?;
    let deleted = jobs.change(api, Method::DELETE, path)?;
    console.report(&deleted, &format!("Deleted {}.", counted(deleted.count, noun)))
}

fn remove(api: &Api, console: &Console, query: &Query, consent: &Consent) -> Outcome {
    let Group { subscription, backlog, delayed, dead, members, .. } = api.get("group", query)?;
    let (waiting, dead) =
        (counted(backlog + delayed, "waiting message"), counted(dead, "dead letter"));
    consent.obtain(&format!("remove {subscription}, with {waiting} and {dead}"))?;
    let deleted: Affected = api.call(Method::DELETE, "group", query)?;
    let messages = counted(deleted.count, "message");
    let sentence = match members {
        0 => format!("Removed {subscription}, with {messages}."),
        _ => format!("Deleted {messages}. {subscription} will end after its members have gone."),
    };
    console.report(&deleted, &sentence)
}
