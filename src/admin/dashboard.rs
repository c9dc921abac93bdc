//! The dashboard's files, embedded. They hold no data, so they need no token.

use axum::Router;
use axum::http::header;
use axum::routing::get;

macro_rules! embed {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("dashboard/", $name)))),*]
    };
}

const FILES: &[(&str, &str)] = embed![
    "icon.svg",
    "index.html",
    "main.js",
    "sections.js",
    "core/api.js",
    "core/dom.js",
    "core/feed.js",
    "core/focus.js",
    "core/live.js",
    "core/rights.js",
    "core/route.js",
    "core/token.js",
    "parts/actions.js",
    "parts/chart.js",
    "parts/fields.js",
    "parts/format.js",
    "parts/lists.js",
    "parts/message-list.js",
    "parts/message.js",
    "parts/names.js",
    "parts/payload.js",
    "parts/tree.js",
    "parts/widgets.js",
    "styles/charts.css",
    "styles/layout.css",
    "styles/messages.css",
    "styles/tables.css",
    "styles/theme.css",
    "styles/widgets.css",
    "vendor/preact.LICENSE",
    "vendor/preact.mjs",
    "views/bans.js",
    "views/bridges.js",
    "views/client-tabs.js",
    "views/client.js",
    "views/clients.js",
    "views/cluster.js",
    "views/farewells.js",
    "views/group.js",
    "views/groups.js",
    "views/jobs.js",
    "views/members.js",
    "views/overview.js",
    "views/publish.js",
    "views/retained.js",
    "views/scheduled.js",
    "views/sign-in.js",
    "views/tokens.js",
    "views/trace.js",
    "views/user.js",
    "views/users.js",
];

pub fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    FILES.iter().fold(Router::new(), |routes, &(name, content)| {
        let path = if name == "index.html" { "/".into() } else { format!("/{name}") };
        routes.route(&path, get(([(header::CONTENT_TYPE, content_type(name))], content)))
    })
}

fn content_type(name: &str) -> &'static str {
    match name.rsplit_once('.') {
        Some((_, "html")) => "text/html; charset=utf-8",
        Some((_, "css")) => "text/css; charset=utf-8",
        Some((_, "svg")) => "image/svg+xml",
        Some((_, "LICENSE")) => "text/plain; charset=utf-8",
        _ => "text/javascript; charset=utf-8",
    }
}
