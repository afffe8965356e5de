//! Tells whose task is whose, so that each [`Scope`](crate::Scope) has a report of its own.

use hetra_scheduler::{Platform, ValueId};

use super::ledger::Ledger;
use super::put;

/// The runtime's own by default, or a scope's.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct AccountId(u32);

pub(super) struct Account {
    pub(super) ledger: Ledger,
    pub(super) unfinished_tasks: usize,
}

pub(super) struct Accounts {
    all: Vec<Account>,
    closed: Vec<AccountId>,
    /// Only for values that may be copied.
    by_value: Vec<AccountId>,
    pub(super) tracing: bool,
}

impl Accounts {
    pub(super) fn new(platform: &Platform, tracing: bool) -> Self {
        let mut accounts = Self { all: vec![], closed: vec![], by_value: vec![], tracing };
        accounts.open(platform);
        accounts
    }

    pub(super) fn open(&mut self, platform: &Platform) -> AccountId {
        let ledger = Ledger::new(platform, self.tracing);
        if let Some(id) = self.closed.pop() {
            self.get(id).ledger = ledger;
            return id;
        }
        self.all.push(Account { ledger, unfinished_tasks: 0 });
        AccountId(self.all.len() as u32 - 1)
    }

    pub(super) fn close(&mut self, id: AccountId) {
        self.closed.push(id);
    }

    #[inline]
    pub(super) fn get(&mut self, id: AccountId) -> &mut Account {
        &mut self.all[id.0 as usize]
    }

    pub(super) fn add_value(&mut self, value: ValueId, id: AccountId) {
        put(&mut self.by_value, value.index(), id);
    }

    pub(super) fn of_value(&mut self, value: ValueId) -> &mut Ledger {
        &mut self.get(self.by_value[value.index()]).ledger
    }

    /// A device's fault concerns everyone. Returns whether this is the first time.
    pub(super) fn fault(&mut self, fault: &str) -> bool {
        let new = self.all.iter_mut().map(|account| account.ledger.fault(fault));
        new.reduce(|first, _| first).expect("the runtime has an account")
    }
}
