//! What every request to another party's HTTP service has in common.

use std::net::IpAddr;
use std::time::Duration;

use ureq::Agent;
use ureq::http::{HeaderMap, Uri};

use crate::events::Timestamp;

/// The host of an HTTP or HTTPS URL. It is all that a message may show of one, which can hold a secret.
pub fn host_of(url: &str) -> Option<String> {
    let uri =
        url.parse::<Uri>().ok().filter(|it| matches!(it.scheme_str(), Some("http" | "https")))?;
    uri.host().map(Into::into)
}

/// It gives any status as an answer, and follows no redirect, which could take a key elsewhere.
pub fn agent(host: &str, timeout: Duration) -> Agent {
    let config = Agent::config_builder()
        .user_agent(concat!("portent/", env!("CARGO_PKG_VERSION")))
        .timeout_global(Some(timeout))
        .http_status_as_error(false)
        .max_redirects(0);
    if is_local(host) { config.proxy(None) } else { config }.build().into()
}

/// An environment variable, unless it is empty.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|it| it.trim().to_owned()).filter(|it| !it.is_empty())
}

/// Whether a host is this machine or on a private network.
pub fn is_local(host: &str) -> bool {
    match host.trim_matches(['[', ']']).parse() {
        Ok(IpAddr::V4(address)) => address.is_loopback() || address.is_private(),
        Ok(IpAddr::V6(address)) => address.is_loopback() || address.is_unique_local(),
        Err(_) => !host.contains('.') || host.ends_with(".local") || host.ends_with(".internal"),
    }
}

/// `retry-after-ms`, or else `Retry-After` in seconds or as a date.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok();
    let number = |name| header(name)?.trim().parse::<f64>().ok();
    let until = || {
        Some(
            (header("retry-after")?.parse::<Timestamp>().ok()?.0 - Timestamp::now().0) as f64 / 1e6,
        )
    };
    let seconds =
        number("retry-after-ms").map(|ms| ms / 1000.0).or(number("retry-after")).or_else(until)?;
    Duration::try_from_secs_f64(seconds.clamp(0.0, 86_400.0)).ok()
}
