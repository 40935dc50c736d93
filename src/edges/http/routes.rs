//! The one way in: every request is checked here, by what its route declares, before anything runs.

use std::net::SocketAddr;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{ConnectInfo, FromRequestParts, RawPathParams, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, on, post};
use serde_json::{Map, Value};

use super::{
    Service, browsers, connections, dashboard, exports, ingest, metrics, monitoring, openapi,
    remote, stream, webhooks,
};
use crate::edges::api::parameters::WORKSPACE;
use crate::edges::api::{
    Arguments, Call, Caller, Failure, NOTHING, OPERATIONS, Operation, Parameter, Signature,
};
use crate::events::{DEFAULT_WORKSPACE, json, limits};
use crate::runtime::server::Role;

/// For a batch of events or a webhook. Any other body is one event.
pub const BATCH_BYTES: usize = 32 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(120);
pub const JSON: &str = "application/json";

/// A request that has been let in.
pub struct Incoming {
    pub caller: Caller,
    pub workspace: String,
    pub arguments: Arguments,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Incoming {
    pub fn call<'a>(&'a self, service: &'a Service, body: Map<String, Value>) -> Call<'a> {
        Call {
            api: &service.api,
            caller: &self.caller,
            workspace: &self.workspace,
            arguments: self.arguments.clone(),
            body,
        }
    }
}

/// It may block.
type Respond = dyn Fn(&Arc<Service>, &Incoming) -> Result<Response, Failure> + Send + Sync;

pub struct Route {
    pub signature: &'static Signature,
    /// The body's schema, and whether there must be one.
    pub body: Option<(Value, bool)>,
    pub body_bytes: usize,
    pub content_type: &'static str,
    /// Whether it is the dashboard's, and no part of the API.
    pub is_a_page: bool,
    pub respond: Box<Respond>,
}

impl Route {
    /// One with no body, that answers in JSON.
    pub fn new(
        signature: Signature,
        respond: impl Fn(&Arc<Service>, &Incoming) -> Result<Response, Failure> + Send + Sync + 'static,
    ) -> Self {
        // The routes are made once, and last as long as the process.
        Self::of(Box::leak(Box::new(signature)), Box::new(respond))
    }

    fn of(signature: &'static Signature, respond: Box<Respond>) -> Self {
        Self {
            signature,
            body: None,
            body_bytes: limits::RECORD_BYTES,
            content_type: JSON,
            is_a_page: false,
            respond,
        }
    }

    fn of_operation(operation: &'static Operation) -> Self {
        let respond = |service: &Arc<Service>, incoming: &Incoming| {
            let is_empty = operation.body.is_none() || incoming.body.trim_ascii().is_empty();
            let body = if is_empty { Map::new() } else { object(&incoming.body)? };
            let answer = (operation.run)(&incoming.call(service, body))?;
            Ok(if answer == NOTHING {
                StatusCode::NO_CONTENT.into_response()
            } else {
                as_json(answer)
            })
        };
        Self {
            body: operation.body.as_ref().map(|it| (it.schema(), it.is_required())),
            ..Self::of(&operation.signature, Box::new(respond))
        }
    }

    pub fn method_and_path(&self) -> (&'static str, &'static str) {
        self.signature.route.split_once(' ').expect("a route has a method and a path")
    }

    /// Its own, and the workspace if it is about one.
    pub fn parameters(&self) -> Vec<Parameter> {
        self.signature
            .parameters
            .iter()
            .copied()
            .chain(self.signature.role.map(|_| WORKSPACE))
            .collect()
    }
}

pub static ROUTES: LazyLock<Vec<Route>> = LazyLock::new(|| {
    let own = [
        ingest::routes(),
        webhooks::routes(),
        stream::routes(),
        exports::routes(),
        monitoring::routes(),
        metrics::routes(),
        openapi::routes(),
        dashboard::routes(),
    ];
    OPERATIONS.iter().map(Route::of_operation).chain(own.into_iter().flatten()).collect()
});

pub fn router(service: Arc<Service>) -> Router {
    let add = |router: Router<Arc<Service>>, route: &'static Route| {
        let (method, path) = route.method_and_path();
        let method = if method == Method::GET { MethodFilter::GET } else { MethodFilter::POST };
        router
            .route(path, on(method, move |State(service), request| handle(service, route, request)))
    };
    let unknown =
        async || Failure::not_found("there is no such route; GET /api/openapi.json lists them");
    (ROUTES.iter().fold(Router::new(), add))
        .route(remote::PATH, post(remote::answer))
        .fallback(unknown)
        .method_not_allowed_fallback(async || {
            Failure::new(
                405,
                "METHOD_NOT_ALLOWED",
                "the route does not take this method; see the header Allow",
            )
        })
        .with_state(service)
}

async fn handle(service: Arc<Service>, route: &'static Route, request: Request) -> Response {
    let began = Instant::now();
    let respond = async {
        let incoming = admit(&service, route, request).await?;
        let service = service.clone();
        tokio::task::spawn_blocking(move || (route.respond)(&service, &incoming))
            .await
            .map_err(Failure::internal)?
    };
    let refuse = if route.is_a_page { dashboard::refusal } else { Failure::into_response };
    let mut response = respond.await.unwrap_or_else(refuse);
    if response.status() == StatusCode::TOO_MANY_REQUESTS {
        response
            .headers_mut()
            .insert(header::RETRY_AFTER, service.rate_limit.seconds_to_wait().into());
    }
    browsers::protect(response.headers_mut());
    service.meters.count(route.signature.name, response.status().as_u16(), began.elapsed());
    response
}

async fn admit(service: &Service, route: &Route, request: Request) -> Result<Incoming, Failure> {
    let (mut parts, body) = request.into_parts();
    browsers::check_origin(&parts.headers, route.is_a_page)?;
    let caller = identify(service, route, &parts)?;
    let given = if route.is_a_page { Vec::new() } else { given(&mut parts).await? };
    let arguments = Arguments::read(&route.parameters(), given)?;
    let own = caller
        .workspaces
        .as_ref()
        .and_then(|own| own.first())
        .filter(|_| !caller.may_see(DEFAULT_WORKSPACE));
    let workspace =
        arguments.get(WORKSPACE).or(own.cloned()).unwrap_or(DEFAULT_WORKSPACE.to_owned());
    if route.signature.role.is_some() && !caller.may_see(&workspace) {
        return Err(Failure::forbidden(format!(
            "these credentials are not for the workspace {workspace:?}"
        )));
    }
    let body = read(&parts.headers, body, route.body_bytes).await?;
    connections::start_working(&parts.extensions);
    Ok(Incoming { caller, workspace, arguments, headers: parts.headers, body })
}

/// On an open route, a stranger is a caller who may see no workspace.
fn identify(service: &Service, route: &Route, parts: &Parts) -> Result<Caller, Failure> {
    let host = if service.keys.is_open() { browsers::check_host(&parts.headers) } else { Ok(()) };
    let caller = host.and_then(|()| service.keys.caller(&parts.headers));
    let address = parts.extensions.get::<ConnectInfo<SocketAddr>>().map(|it| it.ip().to_string());
    let name = caller.as_ref().ok().and_then(|it| it.name.as_ref()).map(|name| format!("@{name}"));
    if !monitoring::is_a_probe(route) {
        service.rate_limit.take(name.or(address).unwrap_or_default())?;
    }
    match (caller, route.signature.role) {
        (Ok(caller), Some(role)) if caller.role < role => Err(lacks(&caller, role)),
        (Err(_), None) => {
            Ok(Caller { role: Role::Read, workspaces: Some(Vec::new()), ..Caller::LOCAL })
        }
        (caller, _) => caller,
    }
}

pub fn lacks(caller: &Caller, role: Role) -> Failure {
    Failure::forbidden(format!(
        "this needs the role {role}, and these credentials have {}",
        caller.role
    ))
}

/// The parameters in the path and the query. `{owner}/{repo}` is one, and `-` stands for no owner.
async fn given(parts: &mut Parts) -> Result<Vec<(String, String)>, Failure> {
    let path = RawPathParams::from_request_parts(parts, &())
        .await
        .map_err(|it| Failure::parameter(it.body_text()))?;
    let owner = path
        .iter()
        .find(|&(name, owner)| name == "owner" && owner != "-")
        .map(|(_, owner)| format!("{owner}/"));
    let whole = |(name, value): (&str, &str)| {
        let prefix = owner.as_deref().filter(|_| name == "repo").unwrap_or_default();
        (name.to_owned(), format!("{prefix}{value}"))
    };
    let query =
        form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes()).into_owned();
    Ok(path.iter().filter(|&(name, _)| name != "owner").map(whole).chain(query).collect())
}

pub async fn read(headers: &HeaderMap, body: Body, limit: usize) -> Result<Bytes, Failure> {
    let too_large = || Failure::too_large(&format!("{} MiB", limit >> 20));
    let stated =
        headers.get(header::CONTENT_LENGTH).and_then(|it| it.to_str().ok()?.parse::<usize>().ok());
    match tokio::time::timeout(BODY_TIMEOUT, axum::body::to_bytes(body, limit)).await {
        Ok(Ok(bytes)) => Ok(bytes),
        Ok(Err(_)) if stated.is_none_or(|it| it > limit) => Err(too_large()),
        Ok(Err(_)) | Err(_) => Err(Failure::body("the body did not arrive whole")),
    }
}

/// A body that is one JSON object, in UTF-8 or, with a byte order mark, UTF-16.
pub fn object(body: &[u8]) -> Result<Map<String, Value>, Failure> {
    let decoded = encoding_rs::Encoding::for_bom(body).map(|(encoding, _)| encoding.decode(body).0);
    match json::document(decoded.as_ref().map_or(body, |it| it.as_bytes()))
        .map_err(Failure::body)?
    {
        Value::Object(fields) => Ok(fields),
        _ => unreachable!("a document is an object"),
    }
}

pub fn as_json(text: String) -> Response {
    ([(header::CONTENT_TYPE, JSON)], text).into_response()
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let mut response = as_json(json::line(&self));
        *response.status_mut() =
            StatusCode::from_u16(self.status).expect("a failure has a valid status");
        if self.status == 401 {
            let challenge = HeaderValue::from_static("Basic realm=\"Portent\", charset=\"UTF-8\"");
            response.headers_mut().append(header::WWW_AUTHENTICATE, challenge);
            response.headers_mut().append(
                header::WWW_AUTHENTICATE,
                HeaderValue::from_static("Bearer realm=\"Portent\""),
            );
        }
        response
    }
}
