//! The shapes of graph.

use clap::ValueEnum;
use hetra::{Operation, Runtime};

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Pattern {
    Indep,
    Chain,
    Stencil,
}

impl Pattern {
    pub(crate) const ALL: [Self; 3] = [Self::Indep, Self::Chain, Self::Stencil];

    pub(crate) fn name(self) -> &'static str {
        ["indep", "chain", "stencil"][self as usize]
    }

    /// Submits tasks that each do `work`. A stencil is a ring of `width` cells.
    pub(crate) fn submit(
        self,
        runtime: &Runtime,
        tasks: usize,
        width: usize,
        work: impl Fn() + Send + Sync + 'static,
    ) {
        match self {
            Self::Indep => {
                let task = Operation::new("task", work);
                (0..tasks).for_each(|_| drop(runtime.submit(&task, ())));
            }
            Self::Chain => {
                let task = Operation::new("task", move |(): &()| work());
                drop((0..tasks).fold(runtime.value(()), |last, _| runtime.submit(&task, &last)));
            }
            Self::Stencil => {
                let task = Operation::new("task", move |(): &(), (): &(), (): &()| work());
                let mut cells: Vec<_> = (0..width).map(|_| runtime.value(())).collect();
                for done in (0..tasks).step_by(width) {
                    let step = |i: usize| {
                        let left = cells.get(i.wrapping_sub(1)).unwrap_or(&cells[width - 1]);
                        let right = cells.get(i + 1).unwrap_or(&cells[0]);
                        runtime.submit(&task, (left, &cells[i], right))
                    };
                    cells = (0..width.min(tasks - done)).map(step).collect();
                }
            }
        }
    }
}
