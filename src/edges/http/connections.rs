//! Accepts connections, and sees that idle or slow clients cannot keep others out.
//!
//! A connection is waiting for its client unless the server is working on its request. One that
//! waits too long is closed, and so is the one that has waited longest when there are too many.

use std::collections::HashMap;
use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::ConnectInfo;
use axum::http::{Extensions, Request};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;
use tokio::task::AbortHandle;

const MOST_CONNECTIONS: u64 = 1024;
/// The pause after a failure to accept, as when the process has no file descriptor left.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
pub struct Limits {
    connections: usize,
    /// How long a client may take over a request's head, or go without sending or reading anything.
    patience: Duration,
}

impl Default for Limits {
    /// The stores need file descriptors too, so connections get a quarter of them at most.
    fn default() -> Self {
        let descriptors = rlimit::increase_nofile_limit(4 * MOST_CONNECTIONS).unwrap_or(1024);
        Self {
            connections: MOST_CONNECTIONS.min(descriptors / 4) as usize,
            patience: Duration::from_secs(30),
        }
    }
}

impl Limits {
    /// A stream never ends, so streams must leave room for everyone else.
    pub fn streams(self) -> usize {
        self.connections / 4
    }
}

#[derive(Clone)]
struct Activity(Arc<Mutex<State>>);

struct State {
    /// From when a request has been read whole until its answer has been handed over.
    is_working: bool,
    /// Whether the client has stopped reading the answer.
    is_blocked: bool,
    /// When a byte last went either way.
    progressed_at: Instant,
    /// When the connection opened, or its last answer ended.
    free_since: Instant,
}

impl Activity {
    fn new() -> Self {
        let now = Instant::now();
        Self(Arc::new(
            State { is_working: false, is_blocked: false, progressed_at: now, free_since: now }
                .into(),
        ))
    }

    /// Since when it has had no answer, and since when no progress, if it is waiting for its client.
    fn waiting(&self) -> Option<(Instant, Instant)> {
        let state = self.0.lock();
        (!state.is_working || state.is_blocked).then_some((state.free_since, state.progressed_at))
    }
}

/// Call it once a request has been read whole. Its connection is then kept until it is answered.
pub fn start_working(request: &Extensions) {
    request.get::<Activity>().iter().for_each(|it| it.0.lock().is_working = true);
}

/// Ends the work when an answer's body is dropped.
struct Answering(Activity);

impl Drop for Answering {
    fn drop(&mut self) {
        let (mut state, now) = (self.0.0.lock(), Instant::now());
        (state.is_working, state.free_since, state.progressed_at) = (false, now, now);
    }
}

/// Serves until `stop` ends, and then until the requests under way are answered.
pub async fn serve(
    listener: TcpListener,
    router: Router,
    limits: Limits,
    mut stop: oneshot::Receiver<()>,
) {
    let (graceful, mut open) = (GracefulShutdown::new(), HashMap::new());
    let mut sweeps = tokio::time::interval(limits.patience / 10);
    loop {
        let accepted = tokio::select! {
            _ = &mut stop => break,
            _ = sweeps.tick() => {
                close_stalled(&mut open, limits.patience);
                continue;
            }
            accepted = listener.accept() => accepted,
        };
        let Ok((stream, address)) = accepted else {
            tokio::time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        if open.len() >= limits.connections && !make_room(&mut open, limits.connections) {
            continue;
        }
        let activity = Activity::new();
        let task = spawn_connection((stream, address), &activity, &router, limits, &graceful);
        open.insert(task.id(), (task, activity));
        // An aborted task keeps its descriptor until it has been run once more.
        tokio::task::yield_now().await;
    }
    drop(listener);
    graceful.shutdown().await;
}

type Open = HashMap<tokio::task::Id, (AbortHandle, Activity)>;

fn close_stalled(open: &mut Open, patience: Duration) {
    open.retain(|_, (task, activity)| {
        if activity.waiting().is_some_and(|(_, progressed_at)| progressed_at.elapsed() > patience) {
            task.abort();
        }
        !task.is_finished()
    });
}

/// False if the server is working for every connection, so that the new one must be turned away.
fn make_room(open: &mut Open, most: usize) -> bool {
    open.retain(|_, (task, _)| !task.is_finished());
    if open.len() < most {
        return true;
    }
    let waiting = open.iter().filter_map(|(&id, (_, activity))| Some((activity.waiting()?.0, id)));
    let longest = waiting.min_by_key(|it| it.0).and_then(|(_, id)| open.remove(&id));
    longest.map(|(task, _)| task.abort()).is_some()
}

fn spawn_connection(
    (stream, address): (TcpStream, SocketAddr),
    activity: &Activity,
    router: &Router,
    limits: Limits,
    graceful: &GracefulShutdown,
) -> AbortHandle {
    // Without it, the last packet of a streamed answer waits for the reader's acknowledgement.
    let _ = stream.set_nodelay(true);
    let socket = TokioIo::new(Watched { stream, activity: activity.clone() });
    let (router, activity) = (TowerToHyperService::new(router.clone()), activity.clone());
    let service = service_fn(move |mut request: Request<Incoming>| {
        request.extensions_mut().insert(ConnectInfo(address));
        request.extensions_mut().insert(activity.clone());
        let (answering, response) = (Answering(activity.clone()), router.call(request));
        async move {
            // The closure lives as long as the body does, and unlike other adapters it keeps its length.
            let holding = move |error| {
                let _ = &answering;
                error
            };
            Ok::<_, Infallible>(response.await?.map(|body| body.map_err(holding)))
        }
    });
    let connection = (http1::Builder::new().timer(TokioTimer::new()))
        .header_read_timeout(limits.patience)
        .serve_connection(socket, service);
    tokio::spawn(graceful.watch(connection)).abort_handle()
}

/// A socket that notes its progress.
struct Watched {
    stream: TcpStream,
    activity: Activity,
}

impl AsyncRead for Watched {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let read = Pin::new(&mut self.stream).poll_read(context, buffer);
        if read.is_ready() {
            self.activity.0.lock().progressed_at = Instant::now();
        }
        read
    }
}

impl AsyncWrite for Watched {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write(context, bytes);
        let mut state = self.activity.0.lock();
        if written.is_ready() || !state.is_blocked {
            state.progressed_at = Instant::now();
        }
        state.is_blocked = written.is_pending();
        written
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::net::TcpStream;

    use axum::body::Body;
    use axum::routing::any;
    use tokio::runtime::Runtime;

    use super::*;

    /// `/slow` works for 300 ms, and any other path answers as soon as it has the body.
    fn start(connections: usize, patience: Duration) -> (Runtime, oneshot::Sender<()>, SocketAddr) {
        let answer = async |request: Request<Body>| {
            let (head, body) = request.into_parts();
            let _ = body.collect().await;
            start_working(&head.extensions);
            if head.uri == "/slow" {
                tokio::time::sleep(Duration::from_millis(300)).await;
            }
            "done"
        };
        let runtime = Runtime::new().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let (address, (stop, stopped)) = (listener.local_addr().unwrap(), oneshot::channel());
        let router = Router::new().fallback(any(answer));
        runtime.spawn(serve(listener, router, Limits { connections, patience }, stopped));
        (runtime, stop, address)
    }

    fn send(address: SocketAddr, text: &str) -> TcpStream {
        let mut stream = TcpStream::connect(address).unwrap();
        stream.write_all(text.as_bytes()).unwrap();
        // It only keeps a broken test from hanging.
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        stream
    }

    /// What the server says before it closes the connection.
    fn rest(mut stream: TcpStream) -> String {
        let mut text = String::new();
        let ended = stream.read_to_string(&mut text);
        assert!(
            ended.is_ok() || ended.is_err_and(|it| it.kind() == io::ErrorKind::ConnectionReset)
        );
        text
    }

    const STALLED: [&str; 4] = [
        "",
        "GET / HT",
        "POST / HTTP/1.1\r\nContent-Length: 9\r\n\r\nhalf",
        "GET / HTTP/1.1\r\n\r\n",
    ];

    #[test]
    fn a_client_that_stalls_anywhere_is_closed_and_one_that_waits_for_an_answer_is_not() {
        let (_runtime, _stop, address) = start(10, Duration::from_millis(150));
        let answered = STALLED.map(|it| send(address, it)).map(|it| rest(it).ends_with("done"));
        assert_eq!(answered[..3], [false; 3]);
        assert!(rest(send(address, "GET /slow HTTP/1.1\r\n\r\n")).ends_with("done"));
    }

    #[test]
    fn stalled_clients_make_way_for_a_new_one() {
        let (_runtime, _stop, address) = start(4, Duration::from_secs(3600));
        let mut stalled =
            Vec::from_iter(STALLED.iter().cycle().take(20).map(|it| send(address, it)));
        assert!(
            rest(send(address, "GET / HTTP/1.1\r\nConnection: close\r\n\r\n")).ends_with("done")
        );
        assert_eq!(rest(stalled.remove(0)), "");
    }
}
