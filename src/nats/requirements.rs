//! What the servers and the stream have to be like. Each complaint names its cure.

use serde_json::{Value, json};

use super::stream::{StreamError, code, subject};

/// Earlier servers could delete a stream when a snapshot of theirs was damaged.
const MIN_VERSION: [u32; 2] = [2, 14];
/// A record, and room for its headers.
const MIN_PAYLOAD: u64 = (1 << 20) + (4 << 10);

#[derive(Clone, Debug)]
pub struct Server {
    pub name: String,
    pub version: String,
    pub max_payload: u64,
    /// Whether it syncs before it answers, if that is known.
    pub syncs: Option<bool>,
    /// Its `max_file_store`, if that is known.
    pub max_storage: Option<u64>,
}

pub fn check_server(
    Server { name, version, max_payload, syncs, .. }: &Server,
) -> Result<(), String> {
    let numbers = version.split('.').take(2).map(|number| number.parse().unwrap_or(0));
    let complaint = if numbers.lt(MIN_VERSION) {
        let [major, minor] = MIN_VERSION;
        format!("has version {version}, which is too old; upgrade it to {major}.{minor} or later")
    } else if *max_payload < MIN_PAYLOAD {
        format!("takes only {max_payload} bytes at once; set `max_payload: 2MB` in its file")
    } else if *syncs == Some(false) {
        "answers before it has synced, so a power cut would lose acknowledged messages; set \
         `sync_interval: always` in its `jetstream` block and restart it"
            .into()
    } else {
        return Ok(());
    };
    Err(format!("the NATS server {name} {complaint}"))
}

/// The settings that divvy makes the stream with. It never changes those of one that exists.
pub fn stream_config(name: &str, replicas: usize) -> Value {
    json!({
        "name": name,
        "description": "The log of a divvy cluster. Do not purge or change it.",
        "subjects": [subject(name, "log")],
        "num_replicas": replicas,
        "storage": "file",
        "retention": "limits",
        "discard": "new",
        "allow_direct": true,
        "deny_delete": true,
        "max_age": 0,
        "max_msgs": -1,
        "max_msg_size": -1,
        "max_msgs_per_subject": -1,
    })
}

pub fn check_stream(name: &str, replicas: usize, config: &Value) -> Result<(), String> {
    const ESSENTIAL: [&str; 8] = [
        "storage",
        "retention",
        "discard",
        "allow_direct",
        "max_age",
        "max_msgs",
        "max_msg_size",
        "max_msgs_per_subject",
    ];
    let wanted = stream_config(name, replicas);
    let count = config["num_replicas"].as_u64().unwrap_or(0);
    let complaint = if config["subjects"] != wanted["subjects"] {
        "belongs to something else; choose another cluster.name".into()
    } else if count < replicas as u64 {
        format!(
            "has too few replicas ({count}); add them with `nats stream edit {name} --replicas \
             {replicas}`"
        )
    } else if let Some(key) = ESSENTIAL.into_iter().find(|&key| config[key] != wanted[key]) {
        format!("has `{key}: {}`; set that to {} with `nats stream edit`", config[key], wanted[key])
    } else {
        return Ok(());
    };
    Err(format!("the NATS stream {name} {complaint}"))
}

pub fn explain_creation(name: &str, replicas: usize, error: &StreamError) -> String {
    let cure = match error.code() {
        code::NO_PEERS | code::NOT_CLUSTERED => format!(
            "; it needs {replicas} replicas, so run that many servers with JetStream as one NATS \
             cluster, as `divvy cluster init` sets them up"
        ),
        code if code::NO_RESOURCES.contains(&code) => {
            format!("; {replicas} servers have to be up, and have room under `max_file_store`")
        }
        _ => String::new(),
    };
    format!("cannot make the stream {name}: {error}{cure}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_shortcoming_of_a_server_names_its_cure() {
        let check = |version: &str, max_payload, syncs| {
            check_server(&Server {
                name: "a".into(),
                version: version.into(),
                max_payload,
                syncs,
                max_storage: None,
            })
        };
        for version in ["2.14.0", "2.100.1-dev", "3.0.0"] {
            assert_eq!(check(version, 2 << 20, Some(true)), Ok(()));
        }
        for version in ["2.9.10", "2.12.1", "1.99.0", ""] {
            assert!(check(version, 2 << 20, None).unwrap_err().contains("upgrade it to 2.14"));
        }
        assert!(check("2.15.1", 1 << 20, None).unwrap_err().contains("max_payload: 2MB"));
        assert!(
            check("2.15.1", 2 << 20, Some(false)).unwrap_err().contains("sync_interval: always")
        );
    }

    #[test]
    fn a_stream_that_could_lose_records_is_refused() {
        let check = |key: &str, value: Value| {
            let mut config = stream_config("plant", 3);
            config[key] = value;
            check_stream("plant", 3, &config)
        };
        assert_eq!(check("num_replicas", json!(5)), Ok(()));
        assert_eq!(check("max_bytes", json!(1 << 30)), Ok(()));
        for (key, value, cure) in [
            ("num_replicas", json!(1), "--replicas 3"),
            ("subjects", json!(["orders.>"]), "another cluster.name"),
            ("storage", json!("memory"), "set that to \"file\""),
            ("discard", json!("old"), "set that to \"new\""),
            ("max_age", json!(1000), "set that to 0"),
            // At these limits it would take nothing more, not even the records of a trim.
            ("max_msgs", json!(1000), "set that to -1"),
            ("max_msg_size", json!(1000), "set that to -1"),
        ] {
            assert!(check(key, value).unwrap_err().contains(cure), "{key}");
        }
    }
}
