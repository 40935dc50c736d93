//! The dashboard's files, which are inside the binary, and a browser's way in and out.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};

use super::access;
use super::routes::Route;
use crate::edges::api::{Failure, Signature, shape};
use crate::runtime::server::Role;

macro_rules! files {
    ($($name:literal)*) => {
        [("GET /", include_str!("../../../dashboard/index.html")), $((concat!("GET /", $name), include_str!(concat!("../../../dashboard/", $name)))),*]
    };
}

pub fn routes() -> Vec<Route> {
    let files = files!(
        "style.css" "content.css" "charts.css" "icon.svg" "main.js" "actions.js" "api.js" "assessment.js" "charts.js" "dom.js"
        "format.js" "frame.js" "live.js" "parts.js" "redraw.js" "timeline.js" "pages/agents.js" "pages/anomalies.js"
        "pages/attention.js" "pages/calibration.js" "pages/findings.js" "pages/issue.js" "pages/issues.js"
        "pages/knowledge.js" "pages/queue.js" "pages/spending.js"
    );
    let route = |(route, content): (&'static str, &'static str)| {
        let content_type = match route.rsplit_once('.') {
            Some((_, "js")) => "text/javascript; charset=utf-8",
            Some((_, "css")) => "text/css; charset=utf-8",
            Some((_, "svg")) => "image/svg+xml",
            _ => "text/html; charset=utf-8",
        };
        let respond = move |_: &_, _: &_| {
            Ok(([(header::CONTENT_TYPE, content_type)], content).into_response())
        };
        Route { is_a_page: true, ..Route::new(signature(route, Some(Role::Read)), respond) }
    };
    files.into_iter().map(route).chain([sign_out()]).collect()
}

fn signature(route: &'static str, role: Option<Role>) -> Signature {
    Signature {
        name: "dashboard",
        route,
        summary: "",
        role,
        parameters: Vec::new(),
        answer: shape::<String>(),
    }
}

/// A browser keeps a password until another is accepted in its place, so this takes only one that opens nothing.
fn sign_out() -> Route {
    let route = Route::new(signature("GET /sign-out", None), |_, incoming| {
        let given = incoming
            .headers
            .get(header::AUTHORIZATION)
            .and_then(|it| access::presented(it.as_bytes()));
        match given {
            Some((Some(user), _)) if user == "signed-out" => {
                Ok(StatusCode::NO_CONTENT.into_response())
            }
            _ => Err(Failure::new(401, "AUTH_REQUIRED", "this takes only the user signed-out")),
        }
    });
    Route { is_a_page: true, ..route }
}

/// What a person sees who gives a wrong password, or none.
pub fn refusal(failure: Failure) -> Response {
    let mut response = failure.into_response();
    if response.status() == StatusCode::UNAUTHORIZED {
        response
            .headers_mut()
            .insert(header::CONTENT_TYPE, HeaderValue::from_static("text/html; charset=utf-8"));
        *response.body_mut() = include_str!("../../../dashboard/sign-in.html").into();
    }
    response
}
