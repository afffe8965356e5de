//! A node's counters, which it sends as heartbeats and serves over HTTP.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_nats::connection::State;
use hyper::server::conn::http1;
use hyper::{Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::{Mutex, MutexGuard};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::NodeStatus;
use crate::broker::{Broker, RETRY_PAUSE};

const HEARTBEAT: Duration = Duration::from_secs(1);
const BEATS_PER_RATE: usize = 10;

/// So that clients cannot use up the node's open files.
const MOST_CONNECTIONS: usize = 32;

pub(super) struct Vitals {
    id: u64,
    status: Mutex<NodeStatus>,
    broker: Broker,
    draining: watch::Receiver<bool>,
}

impl Vitals {
    pub(super) fn new(status: NodeStatus, broker: Broker, draining: watch::Receiver<bool>) -> Self {
        Self { id: crate::id::random(), status: Mutex::new(status), broker, draining }
    }

    pub(super) fn status(&self) -> MutexGuard<'_, NodeStatus> {
        let mut status = self.status.lock();
        status.draining = self.is_draining();
        status
    }

    pub(super) fn is_draining(&self) -> bool {
        *self.draining.borrow()
    }

    pub(super) async fn beat(self: Arc<Self>) {
        let mut history = VecDeque::from([(Instant::now(), 0)]);
        loop {
            let status = {
                let (mut status, (then, tiles)) = (self.status(), history[0]);
                let seconds = then.elapsed().max(HEARTBEAT).as_secs_f64();
                status.tiles_per_s = (status.tiles - tiles) as f64 / seconds;
                status.clone()
            };
            history.push_back((Instant::now(), status.tiles));
            history.drain(..history.len().saturating_sub(BEATS_PER_RATE));
            if self.broker.put_node(self.id, &status).await.is_err() {
                // Tasks wait for the streams, which a broker may have come back without.
                let _ = Broker::new(self.broker.client()).await;
            }
            tokio::time::sleep(HEARTBEAT).await;
        }
    }

    /// The broker's answer also shows that it has had all that was sent before.
    pub(super) async fn leave(&self) {
        let _ = tokio::time::timeout(HEARTBEAT, self.broker.remove_node(self.id)).await;
    }

    pub(super) async fn answer(self: Arc<Self>, listener: TcpListener) {
        let mut connections = JoinSet::new();
        loop {
            while connections.try_join_next().is_some() {}
            if connections.len() == MOST_CONNECTIONS {
                connections.join_next().await;
            }
            let Ok((stream, _)) = listener.accept().await else {
                tokio::time::sleep(RETRY_PAUSE).await;
                continue;
            };
            let vitals = self.clone();
            let page = hyper::service::service_fn(move |request| {
                std::future::ready(Ok::<_, Infallible>(vitals.page(request.uri().path())))
            });
            let mut server = http1::Builder::new();
            server.timer(TokioTimer::new()).keep_alive(false);
            connections.spawn(server.serve_connection(TokioIo::new(stream), page));
        }
    }

    fn page(&self, path: &str) -> Response<String> {
        let is_connected = self.broker.client().connection_state() == State::Connected;
        let status = self.status();
        let (code, text) = match path {
            "/metrics" => (StatusCode::OK, metrics(&status, is_connected)),
            "/health" if !is_connected => (StatusCode::SERVICE_UNAVAILABLE, "no broker\n".into()),
            "/health" if status.draining => (StatusCode::SERVICE_UNAVAILABLE, "draining\n".into()),
            "/health" => (StatusCode::OK, "ok\n".into()),
            _ => (StatusCode::NOT_FOUND, "there are /health and /metrics\n".into()),
        };
        let response = Response::builder().status(code);
        let response = response.header("content-type", "text/plain; version=0.0.4");
        response.body(text).expect("the header is valid")
    }
}

/// In Prometheus's text format.
fn metrics(status: &NodeStatus, is_connected: bool) -> String {
    [
        ("tiles_total", "counter", "Tiles done.", status.tiles),
        (
            "failed_tries_total",
            "counter",
            "Tasks that failed or were refused.",
            status.failed_tries,
        ),
        ("tasks_held", "gauge", "Tasks under way.", status.held),
        ("broker_connected", "gauge", "1 while the broker is reachable.", is_connected.into()),
        ("draining", "gauge", "1 once the node takes no more work.", status.draining.into()),
    ]
    .map(|(name, kind, help, value)| {
        format!("# HELP hetra_{name} {help}\n# TYPE hetra_{name} {kind}\nhetra_{name} {value}\n")
    })
    .concat()
}
