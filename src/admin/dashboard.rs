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
    "data.css",
    "icon.svg",
    "index.html",
    "layout.css",
    "theme.css",
    "widgets.css",
    "actions.js",
    "api.js",
    "chart.js",
    "dom.js",
    "format.js",
    "lists.js",
    "main.js",
    "message.js",
    "route.js",
    "trend.js",
    "widgets.js",
    "views/bridges.js",
    "views/client.js",
    "views/clients.js",
    "views/group-queues.js",
    "views/group.js",
    "views/groups.js",
    "views/overview.js",
    "views/retained.js",
    "views/sign-in.js",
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
        _ => "text/javascript; charset=utf-8",
    }
}
