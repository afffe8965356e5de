//! Gives operations their ids in the scheduler.

use std::collections::HashMap;

use hetra_scheduler::{ClassId, MemoryId, OperationId, OperationSpec, Scheduler, View};

use crate::cost_cache::{CostFile, Measured};
use crate::operation::Definition;

/// Operations that are described alike share an id, so that what was learned of one serves the
/// next, and building operations again and again takes no more memory.
pub(super) struct Registry {
    engine: u64,
    known: HashMap<(String, String), Vec<OperationId>>,
    /// By id.
    variants: Vec<String>,
    /// By class, or none if costs are not saved.
    saved: Vec<CostFile>,
}

impl Registry {
    pub(super) fn new(engine: u64, saved: Vec<CostFile>) -> Self {
        Self { engine, known: HashMap::new(), variants: Vec::new(), saved }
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

    /// Gives up each file of saved costs, with what this run has to add to it.
    pub(super) fn take_measured(&mut self, view: &View) -> Vec<(CostFile, Measured)> {
        let (files, platform) = (std::mem::take(&mut self.saved), view.platform());
        // A runtime's classes and memories go together, the CPU's and the host's first.
        let measured = platform.classes().zip(platform.memories()).map(|(class, memory)| {
            let timed = view.operations().filter(|&it| view.costs().evidence(it, class).latest > 0);
            let operations = timed.filter_map(|operation| {
                let key = self.saved_key(operation, class, view)?;
                Some((key, view.costs().measurements(operation, class)))
            });
            let link = (memory != MemoryId::HOST).then(|| platform.memory(memory).link);
            Measured { link, operations: operations.collect() }
        });
        files.into_iter().zip(measured).collect()
    }

    /// What tells an operation from others in a file of saved costs.
    fn saved_key(&self, operation: OperationId, class: ClassId, view: &View) -> Option<String> {
        let (spec, variant) = (view.operation(operation), self.variant(operation));
        let (_, prior) = spec.priors.iter().find(|(known, _)| *known == class)?;
        Some(format!("{:?} {variant:?} {} {}", spec.name, prior.fixed, prior.per_unit))
    }

    fn register(&mut self, definition: &Definition, scheduler: &mut Scheduler) -> OperationId {
        let spec = describe(definition, scheduler);
        let key = (definition.name.clone(), definition.variant.clone());
        let mut namesakes = self.known.get(&key).into_iter().flatten().copied();
        let twin = namesakes.find(|&id| *scheduler.view().operation(id) == spec);
        let id = twin.unwrap_or_else(|| {
            let id = scheduler.add_operation(spec);
            self.known.entry(key).or_default().push(id);
            self.variants.push(definition.variant.clone());
            for (class, file) in scheduler.view().platform().classes().zip(&self.saved) {
                let key = self.saved_key(id, class, &scheduler.view());
                if let Some(saved) = key.and_then(|key| file.operation(&key)) {
                    scheduler.costs_mut().restore(id, class, saved);
                }
            }
            id
        });
        definition.registered.get_or_init(|| (self.engine, id));
        id
    }
}

fn describe(definition: &Definition, scheduler: &Scheduler) -> OperationSpec {
    let view = scheduler.view();
    let (on_cpu, on_device) = (definition.cpu_time, definition.device_time());
    let prior = |class| if view.accelerators().contains(class) { on_device } else { Some(on_cpu) };
    let uploads = definition.device.iter().flat_map(|device| &device.uploads);
    OperationSpec {
        name: definition.name.clone(),
        priors: view
            .platform()
            .classes()
            .filter_map(|class| Some((class, prior(class)?)))
            .collect(),
        repeatable: definition.is_pure(),
        output_bytes: definition.output_bytes,
        scratch_bytes: definition.device_scratch,
        host_inputs: uploads.enumerate().map(|(i, upload)| u64::from(upload.is_none()) << i).sum(),
    }
}
