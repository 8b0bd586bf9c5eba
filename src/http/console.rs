//! The console's files. They are built from `console/`, and committed, so that cargo is enough.

use axum::{Router, routing::get};
use http::header;

const FILES: [(&str, &str, &str); 4] = [
    ("/", "text/html; charset=utf-8", include_str!("assets/index.html")),
    ("/console.js", "text/javascript; charset=utf-8", include_str!("assets/console.js")),
    ("/console.css", "text/css; charset=utf-8", include_str!("assets/console.css")),
    ("/icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
];

pub fn routes() -> Router {
    FILES.into_iter().fold(Router::new(), |router, (path, kind, text)| {
        router.route(path, get(async move || ([(header::CONTENT_TYPE, kind)], text)))
    })
}
