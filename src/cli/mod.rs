//! The command line. Each command has a file.

mod api;
mod backup;
mod bans;
mod check;
mod clients;
mod cluster;
mod console;
mod dashboard;
mod drain;
mod endpoint;
mod exchanges;
mod farewells;
mod groups;
mod health;
mod import;
mod line;
mod locate;
mod log;
mod node;
mod passwd;
mod payload;
mod progress;
mod quota;
mod receiver;
mod reload;
mod retained;
mod scheduled;
mod serve;
mod settings;
mod spout;
mod status;
mod systemd;
mod table;
mod text;
mod tokens;
mod trace;
mod users;
mod work;

use std::error::Error;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

type Outcome = Result<(), Box<dyn Error>>;

/// An MQTT broker whose shared subscriptions are real work queues.
#[derive(Parser)]
#[command(name = "divvy", version, args_conflicts_with_subcommands = true)]
struct CommandLine {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    serve: serve::Arguments,
}

#[derive(Subcommand)]
enum Command {
    /// Run the broker. This is the default.
    Serve(serve::Arguments),
    /// Check a configuration file without starting.
    Check(check::Arguments),
    /// Add, change or delete a user in a password file.
    Passwd(passwd::Arguments),
    /// Make a configuration and a data folder from another broker's.
    Import(import::Arguments),
    /// Show how the running broker is doing.
    Status(status::Arguments),
    /// Fail unless the running broker, or this node of a cluster, is healthy.
    Health(health::Arguments),
    /// Have the running broker read its files again, and report whether it took them.
    Reload(reload::Arguments),
    /// Copy the running broker's data to a folder, without stopping it.
    Backup(backup::Arguments),
    /// List share groups, look into one, or steer it.
    Groups(groups::Arguments),
    /// List clients, look at one, or end its connection or session.
    Clients(clients::Arguments),
    /// Print the packets of a client or a topic as they pass.
    Trace(trace::Arguments),
    /// Show what a user has of its quota.
    Quota(quota::Arguments),
    /// List the running broker's users, look at one, add or change one, or remove it.
    Users(users::Arguments),
    /// List who is kept out, ban a client id, a user or a network, or lift a ban.
    Bans(bans::Arguments),
    /// List the API tokens with less power than admin.token, make one, or remove it.
    Tokens(tokens::Arguments),
    /// List retained messages, show one, or delete it.
    Retained(retained::Arguments),
    /// List the messages that were published to $delayed/, or delete them.
    Scheduled(scheduled::Arguments),
    /// List exchanges, declare one, or remove it.
    Exchanges(exchanges::Arguments),
    /// List the nodes of the cluster, move its lead, or set one up.
    Cluster(cluster::Arguments),
    /// Send messages to an address.
    Spout(spout::Arguments),
    /// Receive messages from an address, and print a line for each.
    Drain(drain::Arguments),
    /// Run a command for each job of a share group.
    Work(work::Arguments),
    /// Print a link that opens the dashboard and signs in.
    Dashboard(dashboard::Arguments),
}

/// What the manual pages and shell completions are made from.
pub fn command() -> clap::Command {
    CommandLine::command()
}

pub fn run() -> ExitCode {
    let arguments = CommandLine::parse();
    let outcome = match arguments.command.unwrap_or(Command::Serve(arguments.serve)) {
        Command::Serve(arguments) => serve::run(arguments),
        Command::Check(arguments) => check::run(&arguments),
        Command::Passwd(arguments) => passwd::run(&arguments),
        Command::Import(arguments) => import::run(&arguments),
        Command::Status(arguments) => status::run(&arguments),
        Command::Health(arguments) => health::run(&arguments),
        Command::Reload(arguments) => reload::run(&arguments),
        Command::Backup(arguments) => backup::run(&arguments),
        Command::Groups(arguments) => groups::run(&arguments),
        Command::Clients(arguments) => clients::run(&arguments),
        Command::Trace(arguments) => trace::run(&arguments),
        Command::Users(arguments) => users::run(&arguments),
        Command::Bans(arguments) => bans::run(&arguments),
        Command::Tokens(arguments) => tokens::run(&arguments),
        Command::Quota(arguments) => quota::run(&arguments),
        Command::Retained(arguments) => retained::run(&arguments),
        Command::Scheduled(arguments) => scheduled::run(&arguments),
        Command::Exchanges(arguments) => exchanges::run(&arguments),
        Command::Cluster(arguments) => cluster::run(&arguments),
        Command::Spout(arguments) => spout::run(&arguments),
        Command::Drain(arguments) => drain::run(&arguments),
        Command::Work(arguments) => work::run(&arguments),
        Command::Dashboard(arguments) => dashboard::run(&arguments),
    };
    log::finish(outcome.as_ref().err().map(AsRef::as_ref));
    if outcome.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
