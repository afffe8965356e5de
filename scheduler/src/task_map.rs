//! A place for policies to keep something about each task.

use crate::TaskId;
use crate::ids::Serial;

/// A map from tasks to values, as fast as an array.
///
/// The entry of a task that has ended makes way for a later task's, so a map that is never
/// cleaned stays as small as the graph.
#[derive(Clone, Debug)]
pub struct TaskMap<T> {
    entries: Vec<Option<(Serial, T)>>,
}

impl<T> Default for TaskMap<T> {
    fn default() -> Self {
        Self { entries: Vec::new() }
    }
}

impl<T> TaskMap<T> {
    /// Sets a task's value.
    #[inline]
    pub fn insert(&mut self, task: TaskId, value: T) {
        if self.entries.len() <= task.index() {
            self.entries.resize_with(task.index() + 1, || None);
        }
        self.entries[task.index()] = Some((task.serial, value));
    }

    /// Takes every value out.
    pub fn clear(&mut self) {
        self.entries.clear();
    }

    /// A task's value.
    #[inline]
    pub fn get(&self, task: TaskId) -> Option<&T> {
        let (serial, value) = self.entries.get(task.index())?.as_ref()?;
        (*serial == task.serial).then_some(value)
    }

    /// Takes a task's value out.
    #[inline]
    pub fn remove(&mut self, task: TaskId) -> Option<T> {
        let entry = self.entries.get_mut(task.index())?;
        entry.take_if(|(serial, _)| *serial == task.serial).map(|(_, value)| value)
    }
}
