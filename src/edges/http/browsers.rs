//! Keeps pages of other origins out. Any page can make a browser send a request to loopback, with
//! whatever credentials the browser holds.

use std::net::IpAddr;

use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, header};

use crate::edges::api::Failure;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|it| it.to_str().unwrap_or_default())
}

/// `is_a_page` allows a link from elsewhere, whose target the other page cannot read.
pub fn check_origin(headers: &HeaderMap, is_a_page: bool) -> Result<(), Failure> {
    let is_own = match (text(headers, "sec-fetch-site"), text(headers, "origin")) {
        (Some("same-origin" | "none"), _) | (None, None) => true,
        (Some(_), _) => is_a_page && text(headers, "sec-fetch-mode") == Some("navigate"),
        // Browsers send Sec-Fetch-Site only to loopback and over HTTPS.
        (None, Some(origin)) => origin
            .split_once("://")
            .map(|it| it.1)
            .is_some_and(|it| Some(it) == text(headers, "host")),
    };
    if is_own {
        Ok(())
    } else {
        Err(Failure::new(403, "CROSS_ORIGIN", "a page of another origin may not use this server"))
    }
}

/// For a server with no credentials: a page can point its own name at loopback, and is then of the
/// same origin.
pub fn check_host(headers: &HeaderMap) -> Result<(), Failure> {
    let is_local = |host: &str| {
        let name = host.parse::<Authority>().map(|it| it.host().to_lowercase()).unwrap_or_default();
        name == "localhost"
            || name.ends_with(".localhost")
            || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
    };
    if text(headers, header::HOST.as_str()).is_none_or(is_local) {
        return Ok(());
    }
    Err(Failure::new(
        403,
        "CROSS_ORIGIN",
        "with no credentials set, this server answers only to localhost or its address",
    ))
}

pub fn protect(headers: &mut HeaderMap) {
    for (name, value) in [
        ("content-security-policy", POLICY),
        ("cross-origin-resource-policy", "same-origin"),
        ("x-content-type-options", "nosniff"),
        ("referrer-policy", "no-referrer"),
        ("cache-control", "no-store"),
    ] {
        headers.insert(name, HeaderValue::from_static(value));
    }
}
