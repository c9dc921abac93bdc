// The API's JSON, as in model.rs and access_model.rs. Only the type checker reads this file.

/**
 * @template Item
 * @typedef {object} Page
 * @property {Item[]} items
 * @property {number | null} total
 * @property {string | null} next
 * @property {{ offset: number, previous: string | null } | null} place
 */

/** @typedef {{ selection: string, count: number }} Selected */

/**
 * @typedef {Record<"messages_in" | "messages_out" | "bytes_in" | "bytes_out", number>} Traffic
 * @typedef {{ time: number, per_second: Traffic }} Sample
 */

/**
 * @typedef {object} Status
 * @property {string} version
 * @property {number} uptime_seconds
 * @property {{ connected: number, offline: number }} clients
 * @property {Traffic} totals
 * @property {Traffic} per_second
 * @property {number} refused
 * @property {number} dropped
 * @property {{ count: number, backlog: number, in_flight: number, dead: number }} groups
 * @property {Group[]} largest_groups
 * @property {Bridge[]} bridges
 * @property {number} exchanges
 * @property {number} retained
 * @property {{ count: number, bytes: number, waiting: number }} scheduled
 * @property {{ bytes: number, max_bytes: number, full: boolean }} storage
 */

/**
 * @typedef {object} Bridge
 * @property {string} name
 * @property {string} url
 * @property {string} state
 * @property {{ time: number, cause: string } | null} last_error
 * @property {number} since
 * @property {number} keep_alive_seconds
 * @property {number} connections
 * @property {string[]} groups
 * @property {number} backlog
 * @property {number} sent
 * @property {number} received
 */

/**
 * @typedef {object} Group
 * @property {string} subscription
 * @property {string} name
 * @property {string} filter
 * @property {string} strategy
 * @property {string} state
 * @property {string | null} kept_by
 * @property {boolean} durable
 * @property {boolean} collecting
 * @property {number | null} ends_in_seconds
 * @property {number} members
 * @property {number} serving
 * @property {number} backlog
 * @property {number} delayed
 * @property {number} backlog_bytes
 * @property {number | null} oldest_age_seconds
 * @property {number} in_flight
 * @property {number} dead
 * @property {number} in_per_second
 * @property {number} out_per_second
 * @property {number} received
 * @property {number} completed
 * @property {number} redelivered
 * @property {number} dead_lettered
 * @property {number} dropped
 * @property {{ growth_per_second: number, dropped_per_second: number, backlogs: number[] } | null} trend
 */

/**
 * @typedef {object} GroupSample
 * @property {number} time
 * @property {number} backlog
 * @property {number} in_per_second
 * @property {number} out_per_second
 * @property {number} dropped_per_second
 */

/**
 * @typedef {object} Member
 * @property {string} client_id
 * @property {string} state
 * @property {number} window
 * @property {number} in_flight
 * @property {number} completed
 * @property {number} per_second
 * @property {number} share
 * @property {number | null} ack_seconds
 * @property {number | null} oldest_job_seconds
 */

/**
 * @typedef {object} Message
 * @property {string} topic
 * @property {number} qos
 * @property {number} received_at
 * @property {number | null} expires_at
 * @property {string | null} response_topic
 * @property {string | null} content_type
 * @property {string | null} correlation_data
 * @property {"utf8" | "base64" | null} correlation_data_encoding
 * @property {boolean} claims_utf8
 * @property {[string, string][]} user_properties
 * @property {number} user_properties_omitted
 * @property {number} size
 * @property {string} payload
 * @property {"utf8" | "base64"} encoding
 * @property {boolean} truncated
 * @property {string} [id]
 * @property {number} [priority]
 * @property {number} [due_at]
 * @property {boolean} [retain]
 * @property {number} [attempt]
 * @property {{ cause: string, member: string | null, time: number }} [dead]
 */

/** @typedef {{ path: string, message: Message | null, count: number | null }} TreeEntry */

/**
 * @typedef {object} Client
 * @property {string} client_id
 * @property {string | null} user
 * @property {Connection | null} connection
 * @property {number | null} offline_since
 * @property {string | null} address
 * @property {string | null} left_because
 * @property {Traffic} traffic
 * @property {number} denials
 * @property {boolean} throttled
 * @property {number | null} session_expiry_seconds
 * @property {boolean} has_will
 * @property {number} subscriptions
 * @property {number} backlog
 * @property {number} backlog_bytes
 * @property {number} in_flight
 * @property {number} own_in_flight
 * @property {boolean} overflowed
 */

/**
 * @typedef {object} Connection
 * @property {string} address
 * @property {string} [node]
 * @property {string} protocol
 * @property {number} keep_alive_seconds
 * @property {number} since
 */

/**
 * @typedef {{ filter: string, qos: number }} Subscription
 */

/**
 * @typedef {object} Farewell
 * @property {number} time
 * @property {string | null} client_id
 * @property {string | null} user
 * @property {string} address
 * @property {string} cause
 * @property {string | null} detail
 * @property {number} count
 * @property {number | null} connected_at
 * @property {Traffic | null} traffic
 */

/**
 * @typedef {object} TraceLine
 * @property {number} time
 * @property {string | null} client_id
 * @property {"in" | "out" | null} direction
 * @property {string} kind
 * @property {Record<string, string | number | boolean | string[]>} fields
 */

/**
 * @typedef {object} Ban
 * @property {"client" | "user" | "network"} kind
 * @property {string} value
 * @property {string | null} reason
 * @property {number} added_at
 * @property {number | null} expires_at
 */

/**
 * @typedef {{ name: string, acl: string[] | null, changed_at: number, sessions: number }} User
 * @typedef {{ password: string | null, closed_listeners: string[], open_listeners: string[] }} SavedUser
 * @typedef {"connections" | "sessions" | "groups" | "retained_bytes" | "stored_bytes"} Resource
 * @typedef {Record<Resource, { used: number, max: number | null }>} Quotas
 */

/**
 * @typedef {{ name: string, role: "read" | "users", added_at: number }} Token
 * @typedef {{ role: "admin" | Token["role"], routes: string[] | null, node?: string }} Powers
 */

/**
 * @typedef {object} Cluster
 * @property {string} name
 * @property {string} node
 * @property {string | null} leader
 * @property {string | null} problem
 * @property {{ bytes: number, replicas: number, current_replicas: number } | null} stream
 * @property {Node[]} nodes
 */

/**
 * @typedef {object} Node
 * @property {string} node
 * @property {"leader" | "standby"} role
 * @property {number} lag
 * @property {string} version
 * @property {boolean} ready
 * @property {boolean} takes_clients
 * @property {string[]} config_differs
 */

export {};
