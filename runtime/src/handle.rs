//! References to values that may not exist yet.

use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use hetra_scheduler::ValueId;

use crate::engine::{Engine, State};
use crate::{Data, Error};

/// A task's result, or a value given to the runtime. Pass it to other tasks, [wait](Self::wait)
/// for it, or `.await` it under any executor.
///
/// The value is kept while there is a handle to it or a task that reads it. Dropping a handle does
/// not cancel its task.
#[must_use = "a task's error is seen only through its handle"]
pub struct Handle<T> {
    pub(crate) untyped: AnyHandle,
    value: PhantomData<fn() -> T>,
}

/// One hold on a value.
#[allow(unreachable_pub, reason = "named in the bounds of `Runtime::submit`")]
pub struct AnyHandle {
    pub(crate) engine: Arc<Engine>,
    /// `None` if the engine had stopped, in which case nothing looks at it.
    pub(crate) value: Option<ValueId>,
}

impl<T: Data> Handle<T> {
    pub(crate) fn new(engine: &Arc<Engine>, value: Option<ValueId>) -> Self {
        Self { untyped: AnyHandle { engine: engine.clone(), value }, value: PhantomData }
    }

    /// Blocks until the value is on the host, or it is known that it never will be.
    pub fn wait(&self) -> Result<Arc<T>, Error> {
        self.untyped.engine.block_on(|waker| self.poll_with(waker))
    }

    /// Cancels the task and those that depend on it, unless it has finished. One that is running
    /// is not interrupted, but its result is dropped.
    pub fn cancel(&self) {
        self.untyped.with(|state, value| state.cancel(value));
    }

    pub(crate) fn poll_with(&self, waker: &Waker) -> Poll<Result<Arc<T>, Error>> {
        let AnyHandle { engine, value } = &self.untyped;
        let found = engine.update(|state| state.poll(value.expect("the engine runs"), waker))?;
        found.map_ok(|shared| shared.downcast().expect("a handle has its value's type"))
    }
}

impl AnyHandle {
    /// Does nothing once the engine has stopped.
    fn with(&self, change: impl FnOnce(&mut State, ValueId)) {
        if let Some(value) = self.value {
            let _ = self.engine.update(|state| change(state, value));
        }
    }
}

impl Drop for AnyHandle {
    fn drop(&mut self) {
        self.with(|state, value| state.release(value));
    }
}

impl<T: Data> Clone for Handle<T> {
    fn clone(&self) -> Self {
        self.untyped.with(|state, value| state.hold(value));
        Self::new(&self.untyped.engine, self.untyped.value)
    }
}

impl<T: Data> Future for Handle<T> {
    type Output = Result<Arc<T>, Error>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        self.poll_with(context.waker())
    }
}

impl<T> std::fmt::Debug for Handle<T> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "Handle<{}>", std::any::type_name::<T>())
    }
}
