//! `divvy reload`, and the settings that come from outside the file.

use std::fs;
use std::process::{Command, Output};

use super::*;

/// The exit code, and all that was printed.
fn run(arguments: &str, file: &Path, variables: &[(&str, &str)]) -> (i32, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_divvy"));
    command.env_clear().env("HOME", file.parent().unwrap()).envs(variables.iter().copied());
    command.args(arguments.split(' ')).arg("--config").arg(file);
    let Output { status, stdout, stderr } = command.output().unwrap();
    (status.code().unwrap(), String::from_utf8([stdout, stderr].concat()).unwrap())
}

fn serve(arguments: &str, file: &Path, variables: &[(&str, &str)]) -> Daemon {
    let daemon = Daemon::run_with(arguments, "", |command| {
        command.arg("--config").arg(file).envs(variables.iter().copied());
    });
    daemon.address();
    daemon
}

#[test]
fn reload_reports_what_the_broker_did_and_so_does_its_metric() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("divvy.toml");
    let write = |keys: &str, settings: &str| {
        fs::write(&file, listener(keys, &format!("data_dir = 'data'\n{settings}"))).unwrap();
    };
    fs::write(folder.path().join("passwd"), "").unwrap();
    write("", "");
    let daemon = serve("serve", &file, &[]);
    let metric = |name: &str| {
        let page = Api::at(&folder.path().join("data")).send("GET", "/metrics", &[]).into_body();
        let value = page.lines().find_map(|it| it.strip_prefix(&format!("divvy_{name} ")));
        value.unwrap().parse::<u64>().unwrap()
    };
    assert_eq!((metric("last_reload_successful"), metric("last_reload_time_seconds")), (1, 0));

    // The first passes `divvy check`. Only the running broker knows that it cannot take it.
    for (keys, settings, cause) in [
        ("websocket = true", "auth.password_file = 'passwd'", "that needs a restart"),
        ("", "limits.max_conections = 1", "divvy.toml:3: unknown key"),
        ("[broken", "", "divvy.toml:6: "),
    ] {
        write(keys, settings);
        let (code, text) = run("reload", &file, &[]);
        assert!(code == 1 && text.contains("stay in force") && text.contains(cause), "{text}");
        assert_eq!(metric("last_reload_successful"), 0);
        daemon.client("still-anonymous");
    }

    write("", "auth.password_file = 'passwd'\nlog.format = 'json'");
    let expected = "Reloaded. These changes need a restart: log.format.\n";
    assert_eq!(run("reload", &file, &[]), (0, expected.into()));
    let (code, text) = run("reload --set auth.acl_file=other", &file, &[]);
    assert!(code == 1 && text.contains("cannot apply --set auth.acl_file"), "{text}");
    assert!(Client::connect(daemon.address(), &Connect::new("anonymous")).is_err());
    assert_eq!(metric("last_reload_successful"), 1);
    assert!(metric("last_reload_time_seconds") >= metric("start_time_seconds"));

    write("nonsense", "");
    daemon.signal(rustix::process::Signal::HUP);
    eventually("the metric", || (metric("last_reload_successful") == 0).then_some(()));
}

#[test]
fn settings_from_outside_the_file_outlast_a_reload_and_lead_commands_to_the_broker() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("divvy.toml");
    fs::write(&file, format!("{FREE_PORTS}storage.max_size = '10MB'")).unwrap();
    let variables = [("DIVVY__DATA_DIR", "chosen"), ("DIVVY_PORT", "tcp://10.0.0.1:1883")];
    let _daemon = serve("serve --set storage.max_size=20MB", &file, &variables);

    assert_eq!(run("reload", &file, &variables), (0, "Reloaded.\n".into()));
    assert_eq!(Daemon::status(&folder.path().join("chosen")).storage.max_bytes, 20_000_000);
    assert_eq!(run("groups add $share/g/t --set data_dir=chosen", &file, &[]).0, 0);
    assert!(run("status", &file, &[]).1.contains("not running"));

    for command in ["check", "serve", "status"] {
        let (code, text) = run(command, &file, &[("DIVVY__LOG__LEVL", "debug")]);
        assert!(code == 1 && text.contains("DIVVY__LOG__LEVL: unknown key"), "{text}");
        let (code, text) = run(&format!("{command} --set log.level=loud"), &file, &[]);
        assert!(code == 1 && text.contains("--set log.level: unknown value"), "{text}");
    }
}
