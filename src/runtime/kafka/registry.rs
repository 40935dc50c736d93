//! A client for the two calls that Portent makes to a Confluent-compatible schema registry.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};
use ureq::http::Response;
use ureq::{Agent, Body};

use super::cluster::TIMEOUT;
use crate::events::Refusal;
use crate::events::avro::WriterSchema;
use crate::runtime::{Error, Result, outbound};
use crate::text::shorten;

const CONTENT_TYPE: &str = "application/vnd.schemaregistry.v1+json";
const SCHEMA_NOT_FOUND: u64 = 40403;

/// A schema, or why records written with it cannot be read.
type Lookup = Result<Arc<WriterSchema>, Refusal>;

pub struct Registry {
    url: String,
    agent: Agent,
    /// An id never changes its meaning, so neither cache expires.
    schemas: Mutex<HashMap<u32, Lookup>>,
    ids: Mutex<HashMap<String, u32>>,
}

impl Registry {
    pub fn new(url: &str) -> Self {
        let url = url.trim_end_matches('/').to_owned();
        Self {
            agent: outbound::agent(&url, TIMEOUT),
            url,
            schemas: Mutex::default(),
            ids: Mutex::default(),
        }
    }

    /// Only the registry's own word that it has no such schema makes a record bad. Any other
    /// failure is a reason to wait.
    pub fn schema(&self, id: u32) -> Result<Lookup> {
        if let Some(known) = self.schemas.lock().get(&id) {
            return Ok(known.clone());
        }
        let request = self.agent.get(format!("{}/schemas/ids/{id}", self.url));
        let (status, answer) = read(request.header("Accept", CONTENT_TYPE).call())?;
        let lookup = match (answer["schema"].as_str(), answer["schemaType"].as_str()) {
            _ if answer["error_code"] == SCHEMA_NOT_FOUND => {
                return Ok(Err(Refusal::record(format!(
                    "the schema registry has no schema with the id {id}"
                ))));
            }
            (Some(text), None | Some("AVRO")) => WriterSchema::parse(text).map(Arc::new),
            (Some(_), Some(other)) => {
                Err(Refusal::record(format!("its schema, id {id}, is {other}, not Avro")))
            }
            (None, _) => {
                return Err(unexpected(&format!("fetch the schema {id}"), status, &answer));
            }
        };
        self.schemas.lock().insert(id, lookup.clone());
        Ok(lookup)
    }

    /// Registers `schema` for the values of `topic`, which is harmless to repeat.
    pub fn id(&self, topic: &str, schema: &str) -> Result<u32> {
        if let Some(&id) = self.ids.lock().get(topic) {
            return Ok(id);
        }
        let request = self.agent.post(format!("{}/subjects/{topic}-value/versions", self.url));
        let (status, answer) =
            read(request.content_type(CONTENT_TYPE).send(json!({ "schema": schema }).to_string()))?;
        let id = answer["id"].as_u64().and_then(|id| id.try_into().ok());
        let id =
            id.ok_or_else(|| unexpected(&format!("register {topic}-value"), status, &answer))?;
        self.ids.lock().insert(topic.to_owned(), id);
        Ok(id)
    }
}

fn read(response: Result<Response<Body>, ureq::Error>) -> Result<(u16, Value)> {
    let mut response = response.map_err(|error| {
        let said = format!("the schema registry did not answer: {}", outbound::describe(&error));
        if outbound::remedy(&error).is_some() {
            Error::Halted(said)
        } else {
            Error::Unavailable(said)
        }
    })?;
    Ok((response.status().as_u16(), response.body_mut().read_json().unwrap_or_default()))
}

fn unexpected(doing: &str, status: u16, answer: &Value) -> Error {
    let message = shorten(answer["message"].as_str().unwrap_or("no message"), 300);
    Error::Unavailable(format!("the schema registry would not {doing}: HTTP {status}, {message}"))
}
