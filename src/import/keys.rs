//! Every setting of Mosquitto 1.6 to 2.1, by what it belongs to.

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scope {
    Broker,
    /// The broker's, or with `per_listener_settings` the listener's.
    Security,
    Listener,
    Bridge,
}

const BROKER: &str = "allow_duplicate_messages autosave_interval autosave_on_changes \
    check_retain_source clientid_prefixes connection_messages enable_control_api ffdc_output \
    global_max_clients global_max_connections global_plugin log_dest log_facility log_timestamp \
    log_timestamp_format log_type max_inflight_bytes max_inflight_messages max_keepalive \
    max_log_entries max_packet_size max_queued_bytes max_queued_messages memory_limit \
    message_size_limit packet_buffer_size per_listener_settings persistence persistence_file \
    persistence_location persistent_client_expiration pid_file plugin_load queue_qos0_messages \
    retain_available retain_expiry_interval retry_interval set_tcp_nodelay store_clean_interval \
    sys_interval trace_level trace_output upgrade_outgoing_qos user websockets_headers_size \
    websockets_log_level max_packet_size_auth max_packet_size_connect max_packet_size_simple \
    max_packet_size_sub auth_plugin_deny_special_chars";

const SECURITY: &str = "acl_file allow_anonymous allow_zero_length_clientid auto_id_prefix password_file plugin psk_file";

const LISTENER: &str = "accept_protocol_versions bind_address bind_interface cafile capath \
    certfile ciphers ciphers_tls1.3 crlfile dhparamfile disable_client_cert_date_checks \
    enable_proxy_protocol http_dir keyfile listener_allow_anonymous listener_auto_id_prefix \
    max_connections max_qos max_topic_alias max_topic_alias_broker mount_point plugin_use port \
    protocol proxy_protocol_v2_require_tls psk_hint require_certificate socket_domain tls_engine \
    tls_engine_kpass_sha1 tls_keyform tls_version use_identity_as_username \
    use_subject_as_username use_username_as_clientid websockets_origin";

const BRIDGE: &str = "address bridge_alpn bridge_attempt_unsubscribe bridge_bind_address \
    bridge_cafile bridge_capath bridge_certfile bridge_ciphers bridge_ciphers_tls1.3 \
    bridge_identity bridge_insecure bridge_keyfile bridge_max_packet_size bridge_max_topic_alias \
    bridge_outgoing_retain bridge_protocol_version bridge_psk bridge_receive_maximum \
    bridge_reload_type bridge_require_ocsp bridge_session_expiry_interval bridge_tcp_keepalive \
    bridge_tcp_user_timeout bridge_tls_use_os_certs bridge_tls_version cleansession idle_timeout \
    keepalive_interval local_cleansession local_clientid local_password local_username \
    notification_topic notifications notifications_local_only remote_clientid remote_password \
    remote_username restart_timeout round_robin start_type threshold topic try_private";

/// The one name of a setting that has two.
pub(super) fn usual_name(key: &str) -> &str {
    match key {
        "addresses" => "address",
        "auth_plugin" => "plugin",
        "clientid" => "remote_clientid",
        "maximum_qos" => "max_qos",
        "password" => "remote_password",
        "retained_persistence" => "persistence",
        "username" => "remote_username",
        _ => key,
    }
}

pub(super) fn scope(key: &str) -> Option<Scope> {
    if key.starts_with("auth_opt_") || key.starts_with("plugin_opt_") {
        return Some(Scope::Broker);
    }
    let lists = [
        (BROKER, Scope::Broker),
        (SECURITY, Scope::Security),
        (LISTENER, Scope::Listener),
        (BRIDGE, Scope::Bridge),
    ];
    lists.into_iter().find(|(list, _)| list.split(' ').any(|it| it == key)).map(|(_, scope)| scope)
}

/// What divvy does in place of a setting that is not carried over.
pub(super) fn instead(key: &str) -> Option<&'static str> {
    Some(match key {
        "autosave_interval" | "autosave_on_changes" => "divvy stores before it acknowledges",
        "log_dest" | "log_facility" => "divvy logs to standard error",
        "connection_messages" => "log.level = \"debug\" shows connections",
        "user" | "pid_file" => "divvy runs in the foreground, as whoever starts it",
        "max_queued_messages" | "max_queued_bytes" => {
            "sessions.max_backlog limits a queue, in bytes, and a session that passes it ends"
        }
        "max_inflight_messages" | "max_inflight_bytes" => "the window follows the client",
        "max_connections" => "limits.max_connections is for all listeners together",
        "memory_limit" => "the default limits follow the memory of the machine or cgroup",
        "queue_qos0_messages" => "QoS 0 is not kept for offline clients",
        "retain_available" => "clients may always retain messages",
        "max_qos" => "every QoS is served",
        "accept_protocol_versions" => "MQTT 3.1, 3.1.1 and 5 are all served",
        "allow_zero_length_clientid" => "such a client is given an id",
        "tls_version" | "bridge_tls_version" => "TLS 1.2 and 1.3 are both accepted",
        "ciphers" | "ciphers_tls1.3" | "bridge_ciphers" | "bridge_ciphers_tls1.3" => {
            "divvy has its own list"
        }
        "bridge_insecure" => "the remote's name is always checked",
        "notifications" | "notification_topic" => "`divvy status` and the metrics show the link",
        "start_type" | "idle_timeout" | "threshold" => "a bridge is always connected",
        "set_tcp_nodelay" => "it is always on",
        "sys_interval" => "$SYS is renewed every 10 seconds",
        _ => return None,
    })
}
