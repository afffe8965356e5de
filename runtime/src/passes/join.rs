//! Making one task of two steps, and whether that pays.

use super::Target;
use crate::operation::Definition;
use crate::{AnyOperation, AnyPort, Graph, Step};

/// What a copy to or from an accelerator takes, at 12 GB/s.
const COPY_NANOSECONDS_PER_BYTE: f64 = 1.0 / 12.0;

/// Estimates that differ by less than this part count as equal.
const ROUNDING: f64 = 1e-9;

/// A step, its only reader, and one operation that could do the work of both.
pub struct Join {
    pub(super) producer: Step,
    pub(super) reader: Step,
    pub(super) operation: AnyOperation,
    pub(super) inputs: Vec<AnyPort>,
}

impl Join {
    /// Refuses a join that is dearer than the steps apart on any machine of the target's kind.
    ///
    /// A policy that shares work between cores and an accelerator in effect sets a price: how much
    /// core time a second of the accelerator is worth. Each task then goes where it is cheaper. Two
    /// tasks may go to different places, for the cost of a copy, and one task cannot. That loss is
    /// greatest at the price at which the joined task costs the same in both places.
    pub(super) fn check_cost(&self, target: Target) -> Result<(), String> {
        let times = |part: &Definition| {
            let (cpu, device) = part.typical_times();
            (cpu.at(target.size), device.map(|time| time.at(target.size)))
        };
        let [(cpu, device), (first_cpu, first_device), (second_cpu, second_device)] =
            [&self.operation, &self.producer.operation, &self.reader.operation]
                .map(|it| times(&it.0));
        let within = |joined: f64, apart: f64, how: &str| {
            if joined <= apart * (1.0 + ROUNDING) {
                return Ok(());
            }
            let (reader, more) = (&self.reader.name, 100.0 * (joined / apart - 1.0));
            Err(format!("with `{reader}` it would cost {more:.1}% more {how}"))
        };
        within(cpu, first_cpu + second_cpu, "on a core")?;
        let (Some(device), Some(first_device), Some(second_device), true) =
            (device, first_device, second_device, target.is_accelerated)
        else {
            return Ok(());
        };
        within(device, first_device + second_device, "on an accelerator")?;
        let price = cpu / device;
        let shared = f64::min(first_cpu + price * second_device, price * first_device + second_cpu);
        let copy = self.producer.bytes(target.size) as f64 * COPY_NANOSECONDS_PER_BYTE;
        within(cpu, shared + copy, "than with one on a core and one on an accelerator")
    }

    pub(super) fn apply(&self, graph: &mut Graph) {
        let name = format!("{}+{}", self.producer.name, self.reader.name);
        let replaced = graph.replace(self.reader.output, &name, &self.operation, &self.inputs);
        replaced.expect("a joined operation takes the inputs of its parts");
        graph.remove(self.producer.output);
    }
}
