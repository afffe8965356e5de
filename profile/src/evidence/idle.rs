//! Why workers were idle.

use std::ops::Range;

use hetra::policy::Nanos;

use super::WorkerTime;
use crate::record::{Recording, seconds, span};

/// Something that lasts for a time, of which there may be several at once.
#[derive(Clone, Copy)]
enum During {
    Task { device: usize },
    Copy { device: usize },
    Phase,
    Stream,
}

/// For each device, how its mean worker spent the run.
pub(super) fn worker_times(recording: &Recording) -> Vec<WorkerTime> {
    let workers: Vec<_> = recording.devices().map(|(_, workers)| workers as i64).collect();
    let mut times = vec![WorkerTime::default(); workers.len()];
    let (mut running, mut copying) = (vec![0; workers.len()], vec![0; workers.len()]);
    let (mut phases, mut streams, mut since) = (0, 0, recording.time.start);
    for (now, what, change) in changes(recording) {
        let elapsed = seconds(&(std::mem::replace(&mut since, now)..now));
        for (device, time) in times.iter_mut().enumerate() {
            let share = |count: i64| elapsed * count as f64 / workers[device] as f64;
            let idle = workers[device] - running[device];
            // A download holds up one core, but a card's workers share one link.
            let held =
                if device > 0 && copying[device] > 0 { idle } else { idle.min(copying[device]) };
            time.busy_s += share(running[device]);
            time.transfers_s += share(held);
            *match (phases > 0, streams > 0) {
                (_, true) => &mut time.window_s,
                (true, false) => &mut time.no_task_s,
                (false, false) => &mut time.serial_s,
            } += share(idle - held);
        }
        *match what {
            During::Task { device } => &mut running[device],
            During::Copy { device } => &mut copying[device],
            During::Phase => &mut phases,
            During::Stream => &mut streams,
        } += change;
    }
    times
}

/// Each start as 1 and each end as -1, in order, and then the end of the recording.
fn changes(recording: &Recording) -> Vec<(Nanos, During, i64)> {
    let mut changes = vec![(recording.time.end, During::Phase, 0)];
    let mut add = |time: &Range<Nanos>, what| {
        let within = |instant: Nanos| instant.clamp(recording.time.start, recording.time.end);
        changes.extend([(within(time.start), what, 1), (within(time.end), what, -1)]);
    };
    for tasks in recording.phases() {
        add(&span(tasks), During::Phase);
        for task in tasks {
            add(&task.time, During::Task { device: recording.device_of(task) });
        }
        for stream in tasks.chunk_by(|a, b| a.streaming == b.streaming).filter(|it| it[0].streaming)
        {
            add(&span(stream), During::Stream);
        }
    }
    for copy in &recording.run.copies {
        add(&copy.time, During::Copy { device: copy.device });
        if !copy.upload {
            add(&copy.time, During::Copy { device: 0 });
        }
    }
    changes.sort_unstable_by_key(|&(time, ..)| time);
    changes
}
