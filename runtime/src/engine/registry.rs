//! Gives operations their ids in the scheduler.

use std::collections::HashMap;

use hetra_scheduler::{ClassId, Linear, MemoryId, OperationId, OperationSpec, Scheduler, View};

use crate::Peaks;
use crate::cost_cache::{CostFile, Measured};
use crate::operation::Definition;

/// Operations that are described alike share an id, so that what was learned of one serves the
/// next, and building operations again and again takes no more memory.
pub(super) struct Registry {
    engine: u64,
    known: HashMap<(String, String), Vec<OperationId>>,
    /// By id.
    details: Vec<Details>,
    /// By class, or none if costs are not saved.
    saved: Vec<CostFile>,
}

struct Details {
    variant: String,
    typical_time: Linear,
}

impl Registry {
    pub(super) fn new(engine: u64, saved: Vec<CostFile>) -> Self {
        Self { engine, known: HashMap::new(), details: Vec::new(), saved }
    }

    #[inline]
    pub(super) fn id(&mut self, definition: &Definition, scheduler: &mut Scheduler) -> OperationId {
        match definition.registered.get() {
            Some(&(engine, id)) if engine == self.engine => id,
            _ => self.register(definition, scheduler),
        }
    }

    pub(super) fn variant(&self, operation: OperationId) -> &str {
        &self.details[operation.index()].variant
    }

    /// Gives up each file of saved costs, with what this run has to add to it.
    pub(super) fn take_measured(&mut self, view: &View) -> Vec<(CostFile, Measured)> {
        let (files, platform) = (std::mem::take(&mut self.saved), view.platform());
        // A runtime's classes and memories go together, the CPU's and the host's first.
        let measured = platform.classes().zip(platform.memories()).map(|(class, memory)| {
            let timed = view.operations().filter(|&it| view.costs().evidence(it, class).latest > 0);
            let operations =
                timed.map(|it| (self.saved_key(it, view), view.costs().measurements(it, class)));
            let link = (memory != MemoryId::HOST).then(|| platform.memory(memory).link);
            Measured { link, operations: operations.collect() }
        });
        files.into_iter().zip(measured).collect()
    }

    /// What tells an operation from others in a file of saved costs. A calibration leaves it as it is.
    fn saved_key(&self, operation: OperationId, view: &View) -> String {
        let Details { variant, typical_time: Linear { fixed, per_unit } } =
            &self.details[operation.index()];
        format!("{:?} {variant:?} {fixed} {per_unit}", view.operation(operation).name)
    }

    fn register(&mut self, definition: &Definition, scheduler: &mut Scheduler) -> OperationId {
        let spec = describe(definition, scheduler, &self.saved);
        let key = (definition.name.clone(), definition.variant.clone());
        let mut namesakes = self.known.get(&key).into_iter().flatten().copied();
        let twin = namesakes.find(|&id| *scheduler.view().operation(id) == spec);
        let id = twin.unwrap_or_else(|| {
            let id = scheduler.add_operation(spec);
            self.known.entry(key).or_default().push(id);
            let (variant, typical_time) =
                (definition.variant.clone(), definition.typical_times().0);
            self.details.push(Details { variant, typical_time });
            let key = self.saved_key(id, &scheduler.view());
            for (class, file) in scheduler.view().platform().classes().zip(&self.saved) {
                if let Some(saved) = file.operation(&key) {
                    scheduler.costs_mut().restore(id, class, saved);
                }
            }
            id
        });
        definition.registered.get_or_init(|| (self.engine, id));
        id
    }
}

fn describe(definition: &Definition, scheduler: &Scheduler, saved: &[CostFile]) -> OperationSpec {
    let view = scheduler.view();
    let core = saved.first().and_then(CostFile::peaks).unwrap_or(Peaks::OF_A_CORE);
    let prior = |class: ClassId| {
        if !view.accelerators().contains(class) {
            return Some(definition.guess.on_core(&core));
        }
        let card = saved.get(class.index()).and_then(CostFile::peaks).unwrap_or(Peaks::OF_A_CARD);
        definition.device.as_ref().map(|_| definition.guess.on_device(&core, &card))
    };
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
