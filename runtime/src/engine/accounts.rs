//! Tells whose task is whose, so that each [`Scope`](crate::Scope) has a report of its own.

use std::task::Waker;

use hetra_scheduler::{Platform, TaskId, ValueId};

use super::ledger::Ledger;

/// The runtime's own by default, or a scope's.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct AccountId(u32);

pub(super) struct Account {
    pub(super) ledger: Ledger,
    pub(super) unfinished_tasks: usize,
    /// Those who wait for the last of them.
    pub(super) wakers: Vec<Waker>,
}

pub(super) struct Accounts {
    all: Vec<Account>,
    closed: Vec<AccountId>,
    by_task: Vec<AccountId>,
    /// Only for values that may be copied.
    by_value: Vec<AccountId>,
    tracing: bool,
}

impl Accounts {
    pub(super) fn new(platform: &Platform, tracing: bool) -> Self {
        let mut accounts =
            Self { all: vec![], closed: vec![], by_task: vec![], by_value: vec![], tracing };
        accounts.open(platform);
        accounts
    }

    pub(super) fn open(&mut self, platform: &Platform) -> AccountId {
        let ledger = Ledger::new(platform, self.tracing);
        if let Some(id) = self.closed.pop() {
            self.get(id).ledger = ledger;
            return id;
        }
        self.all.push(Account { ledger, unfinished_tasks: 0, wakers: Vec::new() });
        AccountId(self.all.len() as u32 - 1)
    }

    pub(super) fn close(&mut self, id: AccountId) {
        self.closed.push(id);
    }

    pub(super) fn get(&mut self, id: AccountId) -> &mut Account {
        &mut self.all[id.0 as usize]
    }

    pub(super) fn add_task(&mut self, task: TaskId, id: AccountId) {
        assign(&mut self.by_task, task.index(), id);
        self.get(id).unfinished_tasks += 1;
    }

    pub(super) fn add_value(&mut self, value: ValueId, id: AccountId) {
        assign(&mut self.by_value, value.index(), id);
    }

    pub(super) fn retire(&mut self, task: TaskId, woken: &mut Vec<Waker>) {
        let account = self.get(self.by_task[task.index()]);
        account.unfinished_tasks -= 1;
        if account.unfinished_tasks == 0 {
            woken.append(&mut account.wakers);
        }
    }

    pub(super) fn of_task(&mut self, task: TaskId) -> &mut Ledger {
        &mut self.get(self.by_task[task.index()]).ledger
    }

    pub(super) fn of_value(&mut self, value: ValueId) -> &mut Ledger {
        &mut self.get(self.by_value[value.index()]).ledger
    }

    /// A device's fault concerns everyone. Returns whether this is the first time.
    pub(super) fn fault(&mut self, fault: &str) -> bool {
        let new = self.all.iter_mut().map(|account| account.ledger.fault(fault));
        new.reduce(|first, _| first).expect("the runtime has an account")
    }

    pub(super) fn wake_all(&mut self, woken: &mut Vec<Waker>) {
        self.all.iter_mut().for_each(|account| woken.append(&mut account.wakers));
    }
}

fn assign(owners: &mut Vec<AccountId>, index: usize, id: AccountId) {
    if owners.len() <= index {
        owners.resize(index + 1, AccountId::default());
    }
    owners[index] = id;
}
