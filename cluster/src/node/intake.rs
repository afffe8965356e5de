//! Takes one task at a time from the most urgent queue that has one.

use std::time::Duration;

use async_nats::jetstream::consumer::PullConsumer;
use futures_util::StreamExt;
use hetra_workloads::catalog::Build;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::lease::Lease;
use crate::Error;
use crate::broker::{Broker, QUEUES, RETRY_PAUSE};

/// How long a pull waits at an empty queue. It cannot be withdrawn without the risk of losing a
/// task until its lease ends, so a draining node sits it out.
const WAIT: Duration = Duration::from_secs(1);

/// How much longer an answer may take before the pull counts as lost.
const PATIENCE: Duration = Duration::from_secs(2);

pub(super) struct Intake<'a> {
    broker: &'a Broker,
    lease: Duration,
    queues: Vec<Queue>,
    /// Pulls at empty queues, each with its queue's place.
    waiting: JoinSet<(usize, Result<Option<Lease>, Error>)>,
}

struct Queue {
    build: Build,
    name: &'static str,
    consumer: PullConsumer,
    has_waiting_pull: bool,
}

impl<'a> Intake<'a> {
    pub(super) async fn new(
        broker: &'a Broker,
        builds: &[Build],
        lease: Duration,
    ) -> Result<Self, Error> {
        let mut queues = Vec::new();
        for name in QUEUES {
            for &build in builds {
                let consumer = broker.consumer(build, name, lease).await?;
                queues.push(Queue { build, name, consumer, has_waiting_pull: false });
            }
        }
        Ok(Self { broker, lease, queues, waiting: JoinSet::new() })
    }

    /// None once the node is draining and no pull is left.
    pub(super) async fn next(&mut self, draining: &watch::Sender<bool>) -> Option<Lease> {
        loop {
            let mut ended = self.waiting.try_join_next();
            if ended.is_none() {
                if !*draining.borrow()
                    && let Some(lease) = self.pull_each().await
                {
                    return Some(lease);
                }
                ended = self.waiting.join_next().await;
            }
            let (place, pulled) = ended?.expect("a pull does not panic");
            self.queues[place].has_waiting_pull = false;
            match pulled {
                Ok(None) => {}
                Ok(lease) => return lease,
                Err(_) if *draining.borrow() => {}
                Err(error) => self.recover(place, &error).await,
            }
        }
    }

    /// Asks each queue that is not known to be empty, and leaves a pull waiting at those that are.
    async fn pull_each(&mut self) -> Option<Lease> {
        for (place, queue) in self.queues.iter_mut().enumerate() {
            if queue.has_waiting_pull {
                continue;
            }
            let (first, consumer) = (pull(&queue.consumer, None).await, queue.consumer.clone());
            if let Ok(Some(lease)) = first {
                return Some(lease);
            }
            queue.has_waiting_pull = true;
            self.waiting.spawn(async move {
                (place, if first.is_ok() { pull(&consumer, Some(WAIT)).await } else { first })
            });
        }
        None
    }

    /// A broker may come back without its store, and so without the queue.
    async fn recover(&self, place: usize, error: &Error) {
        tracing::debug!("{error}");
        let Queue { build, name, .. } = self.queues[place];
        let declare = async {
            Broker::new(self.broker.client()).await?.consumer(build, name, self.lease).await
        };
        if !tokio::time::timeout(PATIENCE, declare).await.is_ok_and(|declared| declared.is_ok()) {
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }
}

async fn pull(consumer: &PullConsumer, wait: Option<Duration>) -> Result<Option<Lease>, Error> {
    let pull = async {
        let batch = match wait {
            Some(wait) => consumer.batch().max_messages(1).expires(wait).messages().await,
            None => consumer.fetch().max_messages(1).messages().await,
        };
        batch.map_err(Error::broker)?.next().await.transpose().map_err(Error::broker)
    };
    let answer = tokio::time::timeout(wait.unwrap_or_default() + PATIENCE, pull).await;
    Ok(answer.map_err(Error::broker)??.map(Lease::new))
}
