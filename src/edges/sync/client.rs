//! Requests to a tracker: waits out its rate limits, tries again, and keeps the token to its own host.

use std::time::Duration;

use serde_json::Value;
use ureq::Agent;
use ureq::http::{HeaderMap, Method, Request, StatusCode, Uri};

use super::Result;
use crate::adapters::fields::Fields;
use crate::events::{Timestamp, limits};
use crate::runtime::outbound::{
    Retry, agent, describe, host_of, is_local, remedy, retry_after, retrying, schedule,
};
use crate::text::shorten;

const TIMEOUT: Duration = Duration::from_secs(90);
const FIRST_BACK_OFF: Duration = Duration::from_secs(1);
const RETRIES: u32 = 3;
const REDIRECTS: u32 = 5;
const WAITS: u32 = 8;
/// GitHub asks for this much when it names no time.
const USUAL_WAIT: Duration = Duration::from_secs(60);
/// The longest window of any tracker's limits is an hour.
const LONGEST_WAIT: Duration = Duration::from_secs(3700);

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    /// Nothing can work until the user changes a flag or a token.
    #[error("{0}")]
    Setup(String),
    /// This request cannot work, though others may.
    #[error("{1}")]
    Refused(StatusCode, String),
    /// The tracker keeps failing at this request, and may not at others.
    #[error("{0}")]
    Failing(String),
    /// It may work later.
    #[error("{0}")]
    Down(String),
}

impl Fault {
    pub(super) fn is(&self, statuses: &[u16]) -> bool {
        matches!(self, Self::Refused(status, _) if statuses.contains(&status.as_u16()))
    }
}

/// Why one exchange gave no answer to go by.
enum Setback {
    /// A rate limit is reached, for as long as the tracker says.
    Limited(Option<Duration>),
    Passing(Fault, Option<Duration>),
    Lasting(Fault),
}

struct Asking<'a> {
    method: Method,
    body: Option<&'a Value>,
    etag: Option<&'a str>,
}

pub struct Reply {
    pub status: StatusCode,
    pub body: Value,
    pub headers: HeaderMap,
}

pub struct Client {
    agent: Agent,
    pub url: String,
    pub host: String,
    headers: Vec<(&'static str, String)>,
    /// What to do about credentials that are refused.
    remedy: &'static str,
}

impl Client {
    pub fn new(
        url: &str,
        headers: Vec<(&'static str, String)>,
        remedy: &'static str,
    ) -> Result<Self> {
        let url = url.trim().trim_end_matches('/').to_owned();
        let host = host_of(&url)
            .filter(|it| !url.contains('@') && (url.starts_with("https://") || is_local(it)));
        let host = host.ok_or_else(|| {
            Fault::Setup("--url must start with https://, or http:// on a private network, and hold no password".into())
        })?;
        if headers
            .iter()
            .any(|(_, value)| !value.bytes().all(|it| it == b' ' || it.is_ascii_graphic()))
        {
            return Err(Fault::Setup(format!(
                "the token holds a character that no token has; {remedy}"
            )));
        }
        Ok(Self { agent: agent(&url, TIMEOUT), url, host, headers, remedy })
    }

    pub fn get(&self, target: &str) -> Result<Reply> {
        self.send(Method::GET, target, None)
    }

    /// `None` if the answer would be the one that had this `etag`. That costs nothing of GitHub's limit.
    pub fn get_if_changed(&self, target: &str, etag: Option<&str>) -> Result<Option<Reply>> {
        let reply = self.follow(target, &Asking { method: Method::GET, body: None, etag })?;
        Ok(Some(reply).filter(|it| it.status != StatusCode::NOT_MODIFIED))
    }

    /// `target` is a path under the root, or a URL that the tracker gave.
    pub fn send(&self, method: Method, target: &str, body: Option<&Value>) -> Result<Reply> {
        self.follow(target, &Asking { method, body, etag: None })
    }

    fn follow(&self, target: &str, asking: &Asking) -> Result<Reply> {
        let mut reply = self.persist(
            &if target.starts_with('/') { format!("{}{target}", self.url) } else { target.into() },
            asking,
        )?;
        for _ in 0..REDIRECTS {
            let Some(place) =
                header(&reply.headers, "location").filter(|_| reply.status.is_redirection())
            else {
                break;
            };
            let root = if place.starts_with('/') { origin(&self.url) } else { None };
            reply = self.persist(&(root.unwrap_or_default() + place), asking)?;
        }
        if reply.status == StatusCode::NOT_MODIFIED && asking.etag.is_some() {
            Ok(reply)
        } else {
            self.judge(reply)
        }
    }

    /// Waiting out a rate limit does not use up the tries after a failure.
    fn persist(&self, url: &str, asking: &Asking) -> Result<Reply> {
        let (host, bounded) =
            (&self.host, |wait: &Option<Duration>| wait.map(|it| it.min(LONGEST_WAIT)));
        let after_a_failure = |it: &Setback| {
            if let Setback::Passing(_, wait) = it {
                Retry::After(bounded(wait))
            } else {
                Retry::Never
            }
        };
        let at_a_limit = |it: &Setback| match it {
            Setback::Limited(wait) => Retry::After(bounded(wait).map(|it| it.max(FIRST_BACK_OFF))),
            _ => Retry::Never,
        };
        let attempt = || {
            retrying(
                schedule(FIRST_BACK_OFF, RETRIES),
                || self.exchange(url, asking),
                after_a_failure,
                |_, _| {},
            )
        };
        let warn = |_: &Setback, wait| {
            tracing::warn!(
                "{host}'s rate limit is reached; waiting {}",
                indicatif::HumanDuration(wait)
            )
        };
        retrying(
            schedule(USUAL_WAIT, WAITS).with_max_delay(8 * USUAL_WAIT),
            attempt,
            at_a_limit,
            warn,
        )
        .map_err(|setback| match setback {
            Setback::Limited(_) => {
                Fault::Down(format!("{host} keeps saying that its rate limit is reached"))
            }
            Setback::Passing(fault, _) | Setback::Lasting(fault) => fault,
        })
    }

    fn exchange(
        &self,
        url: &str,
        Asking { method, body, etag }: &Asking,
    ) -> std::result::Result<Reply, Setback> {
        let (host, lasting) = (&self.host, |said| Setback::Lasting(Fault::Setup(said)));
        if origin(url) != origin(&self.url) {
            let other = origin(url).unwrap_or("no address".into());
            return Err(lasting(format!(
                "{host} points to {other}, which is not given the token; if that is the tracker, pass it as --url"
            )));
        }
        let failed = |cause: &str| {
            format!("{host} failed: {cause}. Run it again later, and it goes on from here")
        };
        let lost = |error: ureq::Error| match remedy(&error) {
            Some(_) => lasting(format!("cannot ask {host}: {}", describe(&error))),
            None => Setback::Passing(Fault::Down(failed(&error.to_string())), None),
        };
        let headers = self
            .headers
            .iter()
            .map(|(name, value)| (*name, &**value))
            .chain(etag.map(|it| ("if-none-match", it)));
        let request = headers
            .fold(Request::builder().method(method).uri(url), |it, (name, value)| {
                it.header(name, value)
            });
        let ran = match body {
            Some(body) => {
                (request.header("content-type", "application/json").body(body.to_string()))
                    .map(|it| self.agent.run(it))
            }
            None => request.body(()).map(|it| self.agent.run(it)),
        };
        let (head, mut body) = ran.map_err(|it| lost(it.into()))?.map_err(lost)?.into_parts();
        let bytes =
            body.with_config().limit(limits::DOCUMENT_BYTES as u64).read_to_vec().map_err(lost)?;
        let body = match serde_json::from_slice(&bytes) {
            Err(_) if head.status.is_success() && !bytes.is_empty() => {
                let cause = "its answer is not JSON; is --url the root of the API?";
                return Err(Setback::Passing(Fault::Down(failed(cause)), None));
            }
            parsed => parsed.unwrap_or_default(),
        };
        let (reply, wait) = (
            Reply { status: head.status, body, headers: head.headers.clone() },
            retry_after(&head.headers),
        );
        match reply.status {
            _ if is_limited(&reply) => {
                Err(Setback::Limited(wait.or_else(|| until_reset(&reply.headers))))
            }
            status if status.is_server_error() => Err(Setback::Passing(
                Fault::Failing(failed(&format!("it answered {status}"))),
                wait,
            )),
            _ => Ok(reply),
        }
    }

    fn judge(&self, reply: Reply) -> Result<Reply> {
        let (status, errors) = (reply.status, reply.body.list("errors"));
        // JIRA can answer wrong credentials with 200, as it would a stranger.
        let is_stranger = status == StatusCode::UNAUTHORIZED
            || header(&reply.headers, "x-seraph-loginreason")
                .is_some_and(|it| it.contains("FAILED") || it.contains("DENIED"))
            || has_code(&reply.body, "AUTHENTICATION_ERROR");
        if is_stranger {
            return Err(self.refused_credentials());
        }
        // GraphQL reports its errors with 200 too.
        if status.is_success() && errors.is_empty() {
            return Ok(reply);
        }
        let said = (reply.body.text("message").into_iter()).chain(
            ["errorMessages", "errors"].iter().flat_map(|it| reply.body.names(it, "message")),
        );
        // JIRA's `errors` has a reason for each field.
        let by_field = reply.body.at("errors").as_object().into_iter().flatten();
        let by_field =
            by_field.filter_map(|(field, reason)| Some(format!("{field}: {}", reason.as_str()?)));
        let mut said = Vec::from_iter(said.chain(by_field)).join("; ");
        for (_, value) in self.headers.iter().filter(|it| it.0 == "authorization") {
            said = said.replace(value.rsplit(' ').next().unwrap_or(value), "(secret)");
        }
        let said = if said.is_empty() { said } else { format!(": {}", shorten(&said, 300)) };
        Err(Fault::Refused(status, format!("{} answered {status}{said}", self.host)))
    }

    pub fn refused_credentials(&self) -> Fault {
        Fault::Setup(format!("{} does not take the credentials; {}", self.host, self.remedy))
    }

    /// The list at `path` of an answer. To take its absence for an empty one would lose items.
    pub fn entries(&self, body: &Value, path: &str) -> Result<Vec<Value>> {
        body.at(path).as_array().cloned().ok_or_else(|| {
            Fault::Down(format!(
                "{}'s answer holds no list; is --url the root of the API?",
                self.host
            ))
        })
    }
}

pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// For one step of a path, or one value of a query.
pub fn escaped(text: &str) -> String {
    const KEPT: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    percent_encoding::utf8_percent_encode(text, KEPT).to_string()
}

pub fn origin(url: &str) -> Option<String> {
    let uri = url.parse::<Uri>().ok()?;
    Some(format!("{}://{}", uri.scheme()?, uri.authority()?).to_lowercase())
}

fn has_code(body: &Value, code: &str) -> bool {
    body.list("errors").iter().any(|it| it.is("extensions.code", &[code]))
}

/// GitHub says so with 403 or 429, and Linear with 400.
fn is_limited(&Reply { status, ref body, ref headers }: &Reply) -> bool {
    let is_githubs = headers.contains_key("retry-after")
        || header(headers, "x-ratelimit-remaining") == Some("0")
        || body.text("message").is_some_and(|it| it.contains("rate limit"));
    status == StatusCode::TOO_MANY_REQUESTS
        || (status == StatusCode::FORBIDDEN && is_githubs)
        || has_code(body, "RATELIMITED")
}

/// By the tracker's clock, since this machine's may be wrong.
fn until_reset(headers: &HeaderMap) -> Option<Duration> {
    let number = |name: &str| header(headers, name)?.parse::<i64>().ok();
    let reset = |limit: &str, micros: i64| {
        Some(number(&format!("x-ratelimit-{limit}reset"))?.saturating_mul(micros))
    };
    let is_spent = |limit: &str| number(&format!("x-ratelimit-{limit}remaining")) == Some(0);
    // A query can cost more of Linear's points than are left, though some are.
    let linears = if is_spent("requests-") {
        ["requests-", "complexity-"]
    } else {
        ["complexity-", "requests-"]
    };
    let at = (reset("", 1_000_000).filter(|_| is_spent("")))
        .or_else(|| linears.iter().find_map(|it| reset(it, 1000)))?;
    let now = header(headers, "date").and_then(|it| it.parse().ok()).unwrap_or_else(Timestamp::now);
    Some(Duration::from_micros(at.saturating_sub(now.0).max(0) as u64))
}
