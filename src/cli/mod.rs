//! The command line. Each command has a file.

mod check;
mod log;
mod passwd;
mod serve;
mod systemd;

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
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            log::report_fatal(&*error);
            ExitCode::FAILURE
        }
    }
}
