//! Posts concern signals to a webhook: in order, at least once, and going on after a restart.

use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use anyhow::{Result, bail};
use ring::hmac;
use serde_json::json;

use crate::events::{ConcernSignal, json};
use crate::processors::query::{GetNewSignals, Query, SignalFilter};
use crate::processors::{NewSignals, NumberedSignal};
use crate::runtime::data_dir::DataDir;
use crate::runtime::outbound::{
    Retry, agent, describe, host_of, retry_after, retrying, schedule, variable,
};
use crate::runtime::server::{Notification, NotificationFormat};
use crate::runtime::{Log, Rows};
use crate::text::shorten;

const TIMEOUT: Duration = Duration::from_secs(15);
/// Between looks at the log. It is also as often as Slack takes a message.
const PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
/// Slack advises at most 4,000.
const MESSAGE_CHARACTERS: usize = 3000;
const NOTE: &str = "notifications";

pub struct Notifier {
    config: Notification,
    url: String,
    host: String,
    key: Option<hmac::Key>,
    agent: ureq::Agent,
    /// The number of the last signal that was dealt with.
    done: Option<u64>,
}

/// An answer that is no success, with how long the receiver asks to be left alone.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Unwelcome(String, Option<Duration>);

impl Notifier {
    pub fn new(config: &Notification) -> Result<Self, String> {
        let needed = |name: &String| {
            variable(name).ok_or(format!("server.notifications names {name}, which is not set"))
        };
        let url = needed(&config.url_env)?;
        let host = host_of(&url).ok_or(format!(
            "{} must be a URL that starts with http:// or https://",
            config.url_env
        ))?;
        let secret = config.secret_env.as_ref().map(needed).transpose()?;
        let key = secret.map(|it| hmac::Key::new(hmac::HMAC_SHA256, it.as_bytes()));
        Ok(Self { config: config.clone(), agent: agent(&url, TIMEOUT), url, host, key, done: None })
    }

    /// It ends with the log. A new webhook gets only the signals from now on.
    pub fn start(mut self, log: &Arc<dyn Log>, directory: &DataDir) {
        // Before any request is served, so that no signal can come between. The thread tries again.
        let _ = self.find_place(&**log, directory);
        let (log, directory) = (Arc::downgrade(log), directory.clone());
        thread::spawn(move || {
            let (name, waits) = (
                self.config.url_env.clone(),
                schedule(2 * PAUSE, u32::MAX).with_max_delay(LONGEST_PAUSE),
            );
            let judge = |error: &anyhow::Error| {
                Retry::After(error.downcast_ref().and_then(|it: &Unwelcome| Some(it.1?.max(PAUSE))))
            };
            let warn = |error: &anyhow::Error, wait: Duration| {
                tracing::warn!("signals for {name} wait {} s: {error}", wait.as_secs())
            };
            while log.strong_count() > 0
                && retrying(waits, || self.post_the_news(&log, &directory), judge, warn).is_ok()
            {
                thread::sleep(PAUSE);
            }
        });
    }

    fn note_key(&self) -> [&str; 4] {
        let Notification { url_env, workspace, repo, format, .. } = &self.config;
        [url_env, workspace, repo.as_deref().unwrap_or_default(), format.as_str()]
    }

    fn news(&self, log: &dyn Log) -> Result<NewSignals> {
        let filter =
            SignalFilter { repo: self.config.repo.clone(), after: self.done, ..Default::default() };
        Ok(log.rows(&GetNewSignals(filter).of(&self.config.workspace))?.remove(0))
    }

    fn find_place(&mut self, log: &dyn Log, directory: &DataDir) -> Result<()> {
        self.done =
            self.done.map_or_else(|| directory.note(NOTE, &self.note_key()), |it| Ok(Some(it)))?;
        if self.done.is_none() { self.advance(self.news(log)?.latest, directory) } else { Ok(()) }
    }

    fn advance(&mut self, number: u64, directory: &DataDir) -> Result<()> {
        if self.done.replace(number) != Some(number) {
            directory.keep_note(NOTE, &self.note_key(), &number)?;
        }
        Ok(())
    }

    /// The log is not held during a request, which would keep a server from closing it.
    fn post_the_news(&mut self, log: &Weak<dyn Log>, directory: &DataDir) -> Result<()> {
        let Some(news) = log
            .upgrade()
            .map(|log| self.find_place(&*log, directory).and_then(|()| self.news(&*log)))
            .transpose()?
        else {
            return Ok(());
        };
        for signal in &news.signals {
            if signal.signal.severity >= self.config.severity {
                self.post(signal)?;
                self.advance(signal.number, directory)?;
                if self.config.format == NotificationFormat::Slack {
                    thread::sleep(PAUSE);
                }
            }
        }
        self.advance(news.read, directory)
    }

    fn post(&self, numbered @ NumberedSignal { number, signal }: &NumberedSignal) -> Result<()> {
        let body = match self.config.format {
            NotificationFormat::Json => json::line(numbered),
            NotificationFormat::Slack => {
                json!({ "text": slack_text(signal), "mrkdwn": false, "unfurl_links": false })
                    .to_string()
            }
        };
        let mut request = self
            .agent
            .post(&self.url)
            .content_type("application/json")
            .header("x-portent-signal", number.to_string());
        if let Some(key) = &self.key {
            let digits = hmac::sign(key, body.as_bytes())
                .as_ref()
                .iter()
                .map(|it| format!("{it:02x}"))
                .collect::<Vec<_>>();
            request =
                request.header("x-portent-signature-256", format!("sha256={}", digits.concat()));
        }
        let host = &self.host;
        let answer = match request.send(&body) {
            Ok(answer) => answer,
            Err(cause) => {
                bail!("{host} was not reached: {}", describe(&cause).replace(&self.url, host))
            }
        };
        match answer.status().as_u16() {
            200..300 => {}
            // It is this one that is unwelcome, and it must not hold up the rest.
            400 | 413 | 422 => tracing::warn!(
                "signal {number} is passed over: {host} answered {}",
                answer.status()
            ),
            _ => bail!(Unwelcome(
                format!("{host} answered {}", answer.status()),
                retry_after(answer.headers())
            )),
        }
        Ok(())
    }
}

/// With `<` escaped, no text can mention a channel or hide a link.
fn slack_text(signal: &ConcernSignal) -> String {
    let ConcernSignal { repo, name, reason, severity, cleared, issue_id, .. } = signal;
    let state = if *cleared { "cleared" } else { severity.as_str() };
    let issue = issue_id.as_ref().map(|it| format!("#{it}")).unwrap_or_default();
    let text = format!("[{state}] {name} in {repo}{issue}\n{reason}");
    shorten(&text, MESSAGE_CHARACTERS)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}
