//! A timeline of a run, real or simulated.

use serde::{Serialize, Serializer};

use crate::Nanos;

/// A stretch of time that a worker or a link spent on one thing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Span {
    /// An index into [`Trace::lanes`].
    pub lane: usize,
    /// The operation, or the kind of copy.
    pub name: String,
    /// When it began.
    pub start: Nanos,
    /// When it ended.
    pub end: Nanos,
    /// The task's size, or the bytes copied.
    pub size: u64,
}

/// What each worker and link did, and when.
///
/// It serialises to the trace-event JSON that Perfetto opens.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trace {
    /// The name of each worker and link.
    pub lanes: Vec<String>,
    /// Everything that they did.
    pub spans: Vec<Span>,
}

impl Trace {
    /// Adds a later part of the same run.
    pub fn append(&mut self, later: Self) {
        self.lanes = later.lanes;
        self.spans.extend(later.spans);
    }
}

#[derive(Serialize)]
#[serde(tag = "ph")]
enum Event<'a> {
    #[serde(rename = "M")]
    Metadata { name: &'a str, pid: u32, tid: usize, args: Arguments<'a> },
    #[serde(rename = "X")]
    Complete { name: &'a str, pid: u32, tid: usize, ts: f64, dur: f64, args: Arguments<'a> },
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Arguments<'a> {
    Name(&'a str),
    Size(u64),
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Document<'a> {
    trace_events: Vec<Event<'a>>,
}

impl Serialize for Trace {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // Perfetto takes thread 0 for the kernel's idle thread.
        let tid = |lane: usize| lane + 1;
        let microseconds = |time: Nanos| time as f64 / 1e3;
        let lanes = self.lanes.iter().enumerate().map(|(lane, name)| Event::Metadata {
            name: "thread_name",
            pid: 1,
            tid: tid(lane),
            args: Arguments::Name(name),
        });
        let spans = self.spans.iter().map(|span| Event::Complete {
            name: &span.name,
            pid: 1,
            tid: tid(span.lane),
            ts: microseconds(span.start),
            dur: microseconds(span.end - span.start),
            args: Arguments::Size(span.size),
        });
        Document { trace_events: lanes.chain(spans).collect() }.serialize(serializer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trace_is_named_lanes_and_complete_events_in_microseconds() {
        let span = Span { lane: 0, name: "a \"b\"".into(), start: 1500, end: 4000, size: 7 };
        let trace = Trace { lanes: vec!["cpu 0".into()], spans: vec![span] };
        let expected = serde_json::json!({"traceEvents": [
            {"ph": "M", "name": "thread_name", "pid": 1, "tid": 1, "args": {"name": "cpu 0"}},
            {"ph": "X", "name": "a \"b\"", "pid": 1, "tid": 1, "ts": 1.5, "dur": 2.5,
             "args": {"size": 7}},
        ]});
        assert_eq!(serde_json::to_value(&trace).unwrap(), expected);
    }
}
