//! A task that this node holds.

use std::time::Duration;

use async_nats::jetstream::{AckKind, Message};
use tokio::task::JoinHandle;

use crate::broker::Broker;

/// A quarter of the shortest lease, so that a node need not know which lease is in force.
const RENEWAL: Duration = Duration::from_millis(500);

/// A delivered message, whose lease is renewed until it is dropped.
pub(super) struct Lease {
    pub(super) message: Message,
    renewal: JoinHandle<()>,
}

impl Lease {
    pub(super) fn new(message: Message) -> Self {
        let held = message.clone();
        let renewal = tokio::spawn(async move {
            loop {
                tokio::time::sleep(RENEWAL).await;
                let _ = held.ack_with(AckKind::Progress).await;
            }
        });
        Self { message, renewal }
    }

    /// Which try this is, from 1. A node that died with the task used one up.
    pub(super) fn attempt(&self) -> u32 {
        self.message.info().ok().and_then(|info| info.delivered.try_into().ok()).unwrap_or(1)
    }

    /// Leaves the task to any node, without using up a try.
    pub(super) async fn give_back(self, broker: &Broker) {
        let requeued = broker.requeue(&self.message).await;
        self.answer(requeued.map_or(AckKind::Nak(None), |()| AckKind::Ack)).await;
    }

    /// An answer that is lost only has the task delivered again.
    pub(super) async fn answer(self, answer: AckKind) {
        self.renewal.abort();
        let _ = self.message.ack_with(answer).await;
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.renewal.abort();
    }
}
