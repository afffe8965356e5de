//! Gives operations their ids in the scheduler.

use std::collections::HashMap;

use hetra_scheduler::{Linear, OperationId, OperationSpec, Scheduler};

use crate::operation::Definition;

/// What launching kernels and waiting for them costs however small the task.
const LAUNCH_NANOSECONDS: f64 = 20_000.0;

/// Operations that are described alike share an id, so that what was learned of one serves the
/// next, and building operations again and again takes no more memory.
pub(super) struct Registry {
    engine: u64,
    known: HashMap<(String, String), Vec<OperationId>>,
    /// By id.
    variants: Vec<String>,
}

impl Registry {
    pub(super) fn new(engine: u64) -> Self {
        Self { engine, known: HashMap::new(), variants: Vec::new() }
    }

    #[inline]
    pub(super) fn id(&mut self, definition: &Definition, scheduler: &mut Scheduler) -> OperationId {
        match definition.registered.get() {
            Some(&(engine, id)) if engine == self.engine => id,
            _ => self.register(definition, scheduler),
        }
    }

    pub(super) fn variant(&self, operation: OperationId) -> &str {
        &self.variants[operation.index()]
    }

    fn register(&mut self, definition: &Definition, scheduler: &mut Scheduler) -> OperationId {
        let spec = describe(definition, scheduler);
        let key = (definition.name.clone(), definition.variant.clone());
        let namesakes = self.known.entry(key).or_default();
        let twin = namesakes.iter().copied().find(|&id| *scheduler.view().operation(id) == spec);
        let id = twin.unwrap_or_else(|| {
            let id = scheduler.add_operation(spec);
            namesakes.push(id);
            self.variants.push(definition.variant.clone());
            id
        });
        definition.registered.get_or_init(|| (self.engine, id));
        id
    }
}

fn describe(definition: &Definition, scheduler: &Scheduler) -> OperationSpec {
    let view = scheduler.view();
    let on_cpu = definition.cpu_time;
    let on_device = definition.device.as_ref().map(|_| Linear {
        fixed: on_cpu.fixed / definition.speedup + LAUNCH_NANOSECONDS,
        per_unit: on_cpu.per_unit / definition.speedup,
    });
    let prior = |class| if view.accelerators().contains(class) { on_device } else { Some(on_cpu) };
    let uploads = definition.device.iter().flat_map(|device| &device.uploads);
    OperationSpec {
        name: definition.name.clone(),
        priors: view
            .platform()
            .classes()
            .filter_map(|class| Some((class, prior(class)?)))
            .collect(),
        repeatable: definition.repeatable || definition.device.is_some(),
        output_bytes: definition.output_bytes,
        scratch_bytes: definition.device_scratch,
        host_inputs: uploads.enumerate().map(|(i, upload)| u64::from(upload.is_none()) << i).sum(),
    }
}
