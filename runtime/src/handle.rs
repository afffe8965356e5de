//! References to values that may not exist yet.

use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use crate::engine::{Engine, HandleId};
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
    pub(crate) id: HandleId,
}

impl<T: Data> Handle<T> {
    pub(crate) fn new(engine: &Arc<Engine>, id: HandleId) -> Self {
        Self { untyped: AnyHandle { engine: engine.clone(), id }, value: PhantomData }
    }

    /// Blocks until the value is on the host, or it is known that it never will be.
    pub fn wait(&self) -> Result<Arc<T>, Error> {
        self.untyped.engine.block_on(|waker| self.poll_with(waker))
    }

    /// Cancels the task and those that depend on it, unless it has finished. One that is running
    /// is not interrupted, but its result is dropped.
    pub fn cancel(&self) {
        let _ = self.untyped.engine.update(|state| state.cancel(self.untyped.id));
    }

    pub(crate) fn poll_with(&self, waker: &Waker) -> Poll<Result<Arc<T>, Error>> {
        let AnyHandle { engine, id } = &self.untyped;
        let found = engine.update(|state| state.poll(*id, waker))?;
        found.map_ok(|shared| shared.downcast().expect("a handle has its value's type"))
    }
}

impl AnyHandle {
    /// Takes another hold on the value, for a new handle.
    pub(crate) fn hold(&self) -> HandleId {
        self.engine.post(false, |requests| requests.clone_handle(self.id))
    }
}

impl Drop for AnyHandle {
    fn drop(&mut self) {
        self.engine.post(false, |requests| requests.release(self.id));
    }
}

impl<T: Data> Clone for Handle<T> {
    fn clone(&self) -> Self {
        Self::new(&self.untyped.engine, self.untyped.hold())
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
