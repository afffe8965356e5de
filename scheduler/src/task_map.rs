//! A place for policies to keep something about each task.

use crate::TaskId;
use crate::ids::Serial;

/// A map from tasks to values, as fast as an array.
///
/// The entry of a task that has ended makes way for a later task's, so a map that is never
/// cleaned stays as small as the graph.
#[derive(Clone, Debug)]
pub struct TaskMap<T> {
    entries: Vec<Option<(Stamp, T)>>,
    /// How often it has been cleared, modulo 2³².
    epoch: u32,
}

/// Whose an entry is, and the epoch in which it was made.
type Stamp = (Serial, u32);

impl<T> Default for TaskMap<T> {
    fn default() -> Self {
        Self { entries: Vec::new(), epoch: 0 }
    }
}

impl<T> TaskMap<T> {
    /// Sets a task's value.
    #[inline]
    pub fn insert(&mut self, task: TaskId, value: T) {
        if self.entries.len() <= task.index() {
            self.entries.resize_with(task.index() + 1, || None);
        }
        self.entries[task.index()] = Some(((task.serial, self.epoch), value));
    }

    /// Forgets every value, in constant time. Each is dropped when another takes its place.
    pub fn clear(&mut self) {
        // After a burst tasks keep high indices, so an emptied table would be filled out again.
        self.epoch = self.epoch.wrapping_add(1);
        if self.epoch == 0 {
            self.entries.clear();
        }
    }

    /// A task's value.
    #[inline]
    pub fn get(&self, task: TaskId) -> Option<&T> {
        let (stamp, value) = self.entries.get(task.index())?.as_ref()?;
        (*stamp == (task.serial, self.epoch)).then_some(value)
    }

    /// Takes a task's value out.
    #[inline]
    pub fn remove(&mut self, task: TaskId) -> Option<T> {
        let entry = self.entries.get_mut(task.index())?;
        entry.take_if(|(stamp, _)| *stamp == (task.serial, self.epoch)).map(|(_, value)| value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clearing_forgets_the_values_and_keeps_the_table() {
        let (mut map, task) = (TaskMap::default(), TaskId { serial: Serial::MIN, slot: 999 });
        map.insert(task, 1);
        map.clear();
        assert_eq!((map.remove(task), map.get(task), map.entries.len()), (None, None, 1000));
        map.insert(task, 2);
        assert_eq!(map.get(task), Some(&2));
    }

    #[test]
    fn no_value_comes_back_when_the_epoch_wraps() {
        let (mut map, task) = (TaskMap::default(), TaskId { serial: Serial::MIN, slot: 0 });
        map.insert(task, 1);
        map.epoch = u32::MAX;
        map.clear();
        assert_eq!(map.get(task), None);
    }
}
