//! Takes one task at a time from the most urgent queue that has one.

use std::sync::Arc;
use std::time::Duration;

use async_nats::jetstream::consumer::PullConsumer;
use futures_util::StreamExt;
use hetra_workloads::catalog::Build;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::lease::Lease;
use crate::Error;
use crate::broker::{Broker, QUEUES, RETRY_PAUSE};

/// How long a pull waits at an empty queue. It cannot be withdrawn without the risk of losing a
/// task until its lease ends, so a draining node sits it out.
const WAIT: Duration = Duration::from_secs(1);

/// How much longer an answer may take before the pull counts as lost.
const PATIENCE: Duration = Duration::from_secs(2);

/// How long a pull that counts as lost is still listened to.
const STRAGGLING: Duration = Duration::from_secs(60);

/// How long a task that a waiting pull has brought is kept for a node that has filled up since.
const OFFER_LIFE: Duration = Duration::from_secs(1);

/// Such a task, unless it has been given back.
type Offer = Arc<Mutex<Option<Lease>>>;

pub(super) struct Intake<'a> {
    broker: &'a Broker,
    lease: Duration,
    queues: Vec<Queue>,
    /// Pulls at empty queues, each with its queue's place.
    waiting: JoinSet<(usize, Result<Option<Offer>, Error>)>,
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
                Ok(offer) => {
                    if let Some(lease) = offer.and_then(|offer| offer.lock().take()) {
                        return Some(lease);
                    }
                }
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
            let first = pull(self.broker, &queue.consumer, None).await;
            if let Ok(Some(lease)) = first {
                return Some(lease);
            }
            queue.has_waiting_pull = true;
            let (broker, consumer) = (self.broker.clone(), queue.consumer.clone());
            self.waiting.spawn(async move {
                let pulled =
                    if first.is_ok() { pull(&broker, &consumer, Some(WAIT)).await } else { first };
                (place, pulled.map(|lease| lease.map(|lease| offer(broker, lease))))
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
        if !timeout(PATIENCE, declare).await.is_ok_and(|declared| declared.is_ok()) {
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }
}

fn offer(broker: Broker, lease: Lease) -> Offer {
    let offer = Arc::new(Mutex::new(Some(lease)));
    let watched = offer.clone();
    tokio::spawn(async move {
        tokio::time::sleep(OFFER_LIFE).await;
        let left = watched.lock().take();
        if let Some(lease) = left {
            lease.give_back(&broker).await;
        }
    });
    offer
}

async fn pull(
    broker: &Broker,
    consumer: &PullConsumer,
    wait: Option<Duration>,
) -> Result<Option<Lease>, Error> {
    let consumer = consumer.clone();
    let mut answer = Box::pin(async move {
        let batch = match wait {
            Some(wait) => consumer.batch().max_messages(1).expires(wait).messages().await,
            None => consumer.fetch().max_messages(1).messages().await,
        };
        let message = batch.map_err(Error::broker)?.next().await.transpose();
        Ok(message.map_err(Error::broker)?.map(Lease::new))
    });
    timeout(wait.unwrap_or_default() + PATIENCE, &mut answer).await.unwrap_or_else(|late| {
        // The broker may only be slow. A task that it sent to nobody would sit out its lease.
        let broker = broker.clone();
        tokio::spawn(async move {
            if let Ok(Ok(Some(lease))) = timeout(STRAGGLING, answer).await {
                lease.give_back(&broker).await;
            }
        });
        Err(Error::broker(late))
    })
}
