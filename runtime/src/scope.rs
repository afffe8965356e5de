//! One job's use of a runtime that others use at the same time.

use std::marker::PhantomData;
use std::ops::Deref;

use crate::Runtime;

/// A [`Runtime`] with the same workers as another, but its own report and memory limit.
///
/// Its [`take_report`](Runtime::take_report) and [`wait_until_idle`](Runtime::wait_until_idle)
/// concern only the tasks submitted through it, and no other report counts those. Dropping it
/// waits for them.
///
/// ```
/// let runtime = hetra::Runtime::builder().build()?;
/// let one = hetra::Operation::new("one", || 1);
/// let (mine, yours) = (runtime.scope(), runtime.scope());
/// mine.submit(&one, ()).wait()?;
/// assert_eq!((mine.take_report().usage.len(), yours.take_report().usage.len()), (1, 0));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Scope<'a> {
    runtime: Runtime,
    parent: PhantomData<&'a Runtime>,
}

impl Runtime {
    /// Starts a [`Scope`].
    pub fn scope(&self) -> Scope<'_> {
        let runtime = Self {
            engine: self.engine.clone(),
            // A scheduler that has stopped keeps no accounts, and every call says so.
            account: Some(self.engine.update(|state| state.open_account()).unwrap_or_default()),
            threads: Vec::new(),
            policy: self.policy.clone(),
            accelerators: self.accelerators.clone(),
            ..*self
        };
        Scope { runtime, parent: PhantomData }
    }
}

impl Scope<'_> {
    /// Sets the host memory that each of its streams may reserve, as its share of the whole.
    pub fn set_memory(&mut self, bytes: u64) {
        self.runtime.memory = bytes;
    }

    /// Sets the most items that each of its streams has in flight.
    pub fn set_window(&mut self, items: usize) {
        self.runtime.window = items;
    }
}

impl Deref for Scope<'_> {
    type Target = Runtime;

    fn deref(&self) -> &Runtime {
        &self.runtime
    }
}

impl Drop for Scope<'_> {
    fn drop(&mut self) {
        if self.wait_until_idle().is_ok() {
            let _ = self.engine.update(|state| state.close_account(self.account()));
        }
    }
}
