//! The dashboard's files, which are inside the binary.

use axum::http::header;
use axum::response::IntoResponse;

use super::routes::Route;
use crate::edges::api::{Signature, shape};
use crate::runtime::server::Role;

macro_rules! files {
    ($($name:literal)*) => {
        [("GET /", include_str!("../../../dashboard/index.html")), $((concat!("GET /", $name), include_str!(concat!("../../../dashboard/", $name)))),*]
    };
}

pub fn routes() -> Vec<Route> {
    let files = files!(
        "style.css" "icon.svg" "main.js" "api.js" "dom.js" "format.js" "parts.js" "charts.js" "assessment.js" "pages/attention.js" "pages/issue.js"
        "pages/issues.js" "pages/findings.js" "pages/agents.js" "pages/anomalies.js" "pages/knowledge.js" "pages/calibration.js"
    );
    let route = |(route, content): (&'static str, &'static str)| {
        let content_type = match route.rsplit_once('.') {
            Some((_, "js")) => "text/javascript; charset=utf-8",
            Some((_, "css")) => "text/css; charset=utf-8",
            Some((_, "svg")) => "image/svg+xml",
            _ => "text/html; charset=utf-8",
        };
        let signature = Signature {
            name: "dashboard",
            route,
            summary: "",
            role: Some(Role::Read),
            parameters: Vec::new(),
            answer: shape::<String>(),
        };
        Route {
            is_a_page: true,
            ..Route::new(signature, move |_, _| {
                Ok(([(header::CONTENT_TYPE, content_type)], content).into_response())
            })
        }
    };
    files.map(route).into()
}
