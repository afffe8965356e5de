//! Two operations in a row as one, without knowing what either computes.

use std::sync::{Arc, OnceLock};

use hetra_devices::Queue;
use hetra_scheduler::Linear;

use super::any::DeviceDefinition;
use super::{AnyOperation, Definition, Inputs, Output, Reach, Shared};

/// The scheduler tells only so many inputs that stay on the host from those that do not.
const MOST_INPUTS: usize = 64;

impl AnyOperation {
    /// Runs `self`, and then `reader` with the result for each input that `is_fed`. It takes the
    /// inputs of `self` and then the other ones of `reader`.
    ///
    /// There is none if either is impure or takes any number of inputs, or if an accelerator could
    /// run a part and not the whole.
    pub(crate) fn then(&self, reader: &Self, is_fed: &[bool]) -> Option<Self> {
        let (first, second) = (&*self.0, &*reader.0);
        let is_plain = |part: &Definition| part.is_pure() && !part.variadic;
        if !is_plain(first) || !is_plain(second) || first.inputs.len() + is_fed.len() > MOST_INPUTS
        {
            return None;
        }
        let wiring = Wiring { own: first.inputs.len(), is_fed: is_fed.into() };
        let device = match (&first.device, &second.device) {
            (None, None) => None,
            (Some(first), Some(second)) => Some(Arc::new(wiring.clone().on_device(first, second)?)),
            _ => return None,
        };
        let inputs = wiring.join(&first.inputs, &second.inputs);
        let (run_first, run_second) = (first.cpu.clone(), second.cpu.clone());
        let cpu = move |inputs: &Inputs, wanted, output: &mut Output| {
            let mut between = Output::default();
            run_first(&wiring.for_first(inputs), true, &mut between)?;
            run_second(&Inputs(&wiring.for_second(inputs, &between)), wanted, output)
        };

        let reads = is_fed.iter().filter(|&&is_fed| is_fed).count();
        let between = std::iter::repeat_n(first.output_bytes, 1 + reads);
        let scratch = |a: Linear, b: Linear| {
            let most = Linear::per_unit(a.per_unit.max(b.per_unit)).plus(a.fixed.max(b.fixed));
            [most, first.output_bytes].into_iter().sum()
        };
        Some(Self(Arc::new(Definition {
            name: format!("{}+{}", first.name, second.name),
            variant: [&*first.variant, &second.variant].join("+").trim_matches('+').to_owned(),
            inputs,
            cpu: Arc::new(cpu),
            device,
            guess: first.guess.then(&second.guess),
            host_scratch: scratch(first.host_scratch, second.host_scratch),
            device_scratch: scratch(first.device_scratch, second.device_scratch),
            inner_bytes: between.chain([first.inner_bytes, second.inner_bytes]).sum(),
            reach: first.reach.zip(second.reach).map(|reaches| match reaches {
                (Reach::Pixels(a), Reach::Pixels(b)) => Reach::Pixels(a.saturating_add(b)),
                _ => Reach::Unbounded,
            }),
            identity: None,
            fusible: None,
            registered: OnceLock::new(),
            ..second.clone()
        })))
    }
}

/// How the inputs of the whole reach its two parts.
#[derive(Clone)]
struct Wiring {
    /// How many the first part takes.
    own: usize,
    /// For each of the second part's, whether it is the first part's result.
    is_fed: Vec<bool>,
}

impl Wiring {
    fn join<T: Copy>(&self, first: &[T], second: &[T]) -> Vec<T> {
        let others = second.iter().zip(&self.is_fed).filter(|(_, is_fed)| !**is_fed);
        first.iter().chain(others.map(|(input, _)| input)).copied().collect()
    }

    fn for_first<'a>(&self, inputs: &Inputs<'a>) -> Inputs<'a> {
        Inputs(&inputs.0[..self.own])
    }

    fn for_second(&self, inputs: &Inputs, between: &Output) -> Vec<Shared> {
        let mut others = inputs.0[self.own..].iter();
        let take = |&is_fed| if is_fed { between.value.as_ref() } else { others.next() };
        self.is_fed.iter().filter_map(take).cloned().collect()
    }

    /// None if the second part wants the first one's result on the host.
    fn on_device(
        self,
        first: &Arc<DeviceDefinition>,
        second: &Arc<DeviceDefinition>,
    ) -> Option<DeviceDefinition> {
        if second.uploads.iter().zip(&self.is_fed).any(|(upload, &fed)| fed && upload.is_none()) {
            return None;
        }
        let (uploads, download) = (self.join(&first.uploads, &second.uploads), second.download);
        let (first, second) = (first.clone(), second.clone());
        let run = move |queue: &mut Queue, inputs: &Inputs| {
            let between = (first.run)(queue, &self.for_first(inputs))?;
            (second.run)(queue, &Inputs(&self.for_second(inputs, &between)))
        };
        Some(DeviceDefinition { run: Box::new(run), uploads, download })
    }
}
