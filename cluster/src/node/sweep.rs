//! Removes the pieces that this node has reported after their slide's were purged.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use crate::Error;
use crate::broker::Broker;
use crate::id::SlideId;

/// To ask after each block would cost the broker a fifth more messages.
const INTERVAL: Duration = Duration::from_secs(5);

pub(super) struct Sweeper {
    broker: Broker,
    /// The slides that have had a piece since they were last seen to be open.
    reported: Mutex<BTreeSet<SlideId>>,
}

impl Sweeper {
    pub(super) fn new(broker: Broker) -> Self {
        Self { broker, reported: Mutex::default() }
    }

    /// Call it once the piece is stored.
    pub(super) fn note(&self, id: SlideId) {
        self.reported.lock().insert(id);
    }

    pub(super) async fn keep_sweeping(self: Arc<Self>) {
        loop {
            tokio::time::sleep(INTERVAL).await;
            self.sweep().await;
        }
    }

    pub(super) async fn sweep(&self) {
        let reported = std::mem::take(&mut *self.reported.lock());
        for id in reported {
            if self.purge_if_ended(id).await.is_err() {
                self.note(id);
            }
        }
    }

    async fn purge_if_ended(&self, id: SlideId) -> Result<(), Error> {
        match self.broker.open_slide(id).await? {
            Some(_) => Ok(()),
            None => self.broker.purge_pieces(id).await,
        }
    }
}
