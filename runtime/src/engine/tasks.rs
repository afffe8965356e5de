//! What each task on record runs, and for whom.

use std::sync::Arc;

use hetra_scheduler::{OperationId, TaskId};
use slab::Slab;

use super::{AccountId, put};
use crate::operation::Definition;

/// What tasks have in common that were submitted alike, so that each needs only its number.
pub(super) struct Kind {
    pub(super) definition: Arc<Definition>,
    pub(super) account: AccountId,
    tasks: usize,
    /// How many of them have started, modulo 2³².
    pub(super) started: u32,
}

#[derive(Default)]
pub(super) struct Tasks {
    kinds: Slab<Kind>,
    by_task: Vec<u32>,
    /// By operation, the kind of its latest task.
    latest: Vec<u32>,
}

impl Tasks {
    #[inline]
    pub(super) fn add(
        &mut self,
        task: TaskId,
        operation: OperationId,
        definition: &Arc<Definition>,
        account: AccountId,
    ) {
        let is_same =
            |kind: &Kind| Arc::ptr_eq(&kind.definition, definition) && kind.account == account;
        let latest = self.latest.get(operation.index()).copied();
        let known = latest.filter(|&kind| self.kinds.get(kind as usize).is_some_and(is_same));
        let kind = known.unwrap_or_else(|| {
            let kind = Kind { definition: definition.clone(), account, tasks: 0, started: 0 };
            let kind = self.kinds.insert(kind) as u32;
            put(&mut self.latest, operation.index(), kind);
            kind
        });
        self.kinds[kind as usize].tasks += 1;
        put(&mut self.by_task, task.index(), kind);
    }

    #[inline]
    pub(super) fn kind(&mut self, task: TaskId) -> &mut Kind {
        &mut self.kinds[self.by_task[task.index()] as usize]
    }

    /// Returns the task's account, and its definition if no other task has that.
    #[inline]
    pub(super) fn remove(&mut self, task: TaskId) -> (AccountId, Option<Arc<Definition>>) {
        let index = self.by_task[task.index()] as usize;
        let kind = &mut self.kinds[index];
        kind.tasks -= 1;
        (kind.account, (kind.tasks == 0).then(|| self.kinds.remove(index).definition))
    }
}
