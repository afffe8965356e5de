//! Keeps a node that fails where others do not from using up the tries of their tasks.
//!
//! A node cannot tell a bad slide from a fault of its own, such as a lost mount. So it compares its
//! run of failures with the others'. If all fail alike none holds back, and bad slides end soon.

use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use super::vitals::Vitals;
use crate::broker::{Broker, RETRY_PAUSE};

/// The pause after one failure, as a share of the lease.
const FIRST_PAUSE: f64 = 1.0 / 15.0;

/// The pause after so many failures in a row. It doubles with each, up to the lease.
pub(super) fn pause(lease: Duration, failures: u32) -> Duration {
    lease.mul_f64((FIRST_PAUSE * (f64::from(failures) - 1.0).exp2()).min(1.0))
}

/// Whether another node of this build has failed less than half as many tries in a row.
pub(super) async fn is_outdone(broker: &Broker, vitals: &Vitals) -> bool {
    let own = vitals.status().clone();
    let nodes = broker.nodes().await.unwrap_or_default();
    nodes.iter().any(|other| {
        (&other.name, other.listen) != (&own.name, own.listen)
            && other.builds.iter().any(|build| own.builds.contains(build))
            && other.failed_in_a_row.saturating_mul(2) < own.failed_in_a_row
    })
}

/// After a failure, leaves the queues to a node that does better for a [`pause`].
pub(super) async fn hold_back(broker: &Broker, vitals: &Vitals, lease: Duration, failures: u32) {
    let end = Instant::now() + pause(lease, failures);
    while Instant::now() < end && !vitals.is_draining() && is_outdone(broker, vitals).await {
        sleep_until(end.min(Instant::now() + RETRY_PAUSE)).await;
    }
}
