//! `divvy bans`

use serde_json::json;

use super::commands::{complaint, divvy, divvy_json};
use super::*;

#[test]
fn a_ban_drops_its_clients_and_keeps_them_out_until_it_is_lifted() {
    let broker = Broker::start();
    let api = Api::of(&broker);
    let [ada, bo] =
        ["ada", "bo"].map(|it| Connect::persistent(it).login(it, &api.put_user(it, json!({}))));
    let mut watcher = broker.subscriber_as(&bo, "$SYS/events/client/disconnected", 1);
    divvy(&broker, "bans add --network 192.0.2.0/24 --for 1h --reason flood");
    for whom in ["--client ada", "--user ada", "--network 127.0.0.0/8"] {
        let mut client = broker.connect(&ada);
        let added = divvy_json(&broker, &format!("bans add {whom}"));
        assert_eq!(client.expect_disconnect(), reason::NOT_AUTHORIZED);
        assert_eq!(broker.refusal(&ada), reason::BANNED);
        assert_eq!(broker.refusal(&ada.clone().version(V311)), 5);
        if added["kind"] == "network" {
            assert_eq!(added["disconnected"], 2);
        } else {
            assert!(watcher.take().text().contains(r#""cause":"banned""#));
        }
        divvy(&broker, &format!("bans remove {whom}"));
    }
    assert!(broker.connect(&ada).session_present);
    let ban = &divvy_json(&broker, "bans")[0];
    assert_eq!((&ban["value"], &ban["reason"]), (&json!("192.0.2.0/24"), &json!("flood")));
    assert_eq!(ban["expires_at"].as_u64().unwrap() - ban["added_at"].as_u64().unwrap(), 3_600_000);
}

#[test]
fn a_ban_that_makes_no_sense_is_refused() {
    let broker = Broker::start();
    for (arguments, cause) in [
        ("bans add --network example.com", "expected an address"),
        ("bans add --client a --for 0s", "above zero"),
        ("bans add --client a --for soon", "30m"),
        ("bans remove --client a", "no ban"),
    ] {
        assert!(complaint(&broker.data_dir(), arguments).contains(cause), "{arguments}");
    }
    for other in ["user", "expiry"] {
        assert_eq!(
            Api::of(&broker).attempt("PUT", "ban", &[("client", "a"), (other, "1h")]).0,
            400
        );
    }
    assert_eq!(divvy(&broker, "bans"), "No bans.\n");
}
