//! The broker and the storage: each serves one request at a time, in order.

use hetra_scheduler::Nanos;

use super::Cluster;
use crate::SECOND;

/// The messages that a node sends each second for its heartbeat, and for each lease that it holds.
const HEARTBEAT_MESSAGES: f64 = 2.0;
const RENEWAL_MESSAGES: f64 = 2.0;

pub(super) struct Broker {
    round_trip: Nanos,
    nanos_each: f64,
    nodes: usize,
    leases: usize,
    /// The work that was waiting at `updated`.
    backlog: f64,
    updated: Nanos,
    pub(super) messages: f64,
}

impl Broker {
    pub(super) fn new(cluster: &Cluster, nodes: usize) -> Self {
        let nanos_each = SECOND / cluster.messages_per_second;
        Self {
            round_trip: cluster.round_trip,
            nanos_each,
            nodes,
            leases: 0,
            backlog: 0.0,
            updated: 0,
            messages: 0.0,
        }
    }

    /// Sends messages at `now`, and returns when the answer is back.
    pub(super) fn exchange(&mut self, now: Nanos, messages: usize) -> Nanos {
        self.catch_up(now);
        self.messages += messages as f64;
        self.backlog += messages as f64 * self.nanos_each;
        now.saturating_add(self.round_trip).saturating_add(self.backlog as Nanos)
    }

    pub(super) fn grant_lease(&mut self, now: Nanos) {
        self.catch_up(now);
        self.leases += 1;
    }

    pub(super) fn end_lease(&mut self, now: Nanos) {
        self.catch_up(now);
        self.leases -= 1;
    }

    /// Heartbeats and renewals are a steady flow, since nothing waits for any one of them.
    fn catch_up(&mut self, now: Nanos) {
        let elapsed = (now - std::mem::replace(&mut self.updated, now)) as f64;
        let rate = self.nodes as f64 * HEARTBEAT_MESSAGES + self.leases as f64 * RENEWAL_MESSAGES;
        let arrived = rate * elapsed / SECOND;
        self.messages += arrived;
        self.backlog = (self.backlog + arrived * self.nanos_each - elapsed).max(0.0);
    }
}

pub(super) struct Storage {
    nanos_per_byte: f64,
    free_at: Nanos,
    pub(super) busy: f64,
}

impl Storage {
    pub(super) fn new(cluster: &Cluster) -> Self {
        Self { nanos_per_byte: SECOND / cluster.storage_bytes_per_second, free_at: 0, busy: 0.0 }
    }

    /// Starts a read or a write at `now`, and returns when it ends.
    pub(super) fn transfer(&mut self, now: Nanos, bytes: f64) -> Nanos {
        let time = (bytes * self.nanos_per_byte).ceil();
        if time == 0.0 {
            return now;
        }
        self.busy += time;
        self.free_at = self.free_at.max(now).saturating_add(time as Nanos);
        self.free_at
    }
}
