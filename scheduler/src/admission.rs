//! Bounds the work in flight, and with it the host's memory.

/// Admits a unit of work, such as a tile, only once its worst-case memory is reserved.
///
/// A slow consumer therefore throttles the producer. The number admitted, the window, is also the
/// room that a policy has to choose.
#[derive(Debug)]
pub struct Admission {
    free_places: usize,
    budget: u64,
    reserved: u64,
}

/// Proof of a reservation, to be given back with [`Admission::release`].
#[derive(Debug)]
#[must_use]
pub struct Ticket {
    bytes: u64,
}

/// Why work was not admitted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// It will fit once earlier work is released.
    Full,
    /// It is larger than the whole budget.
    TooLarge,
}

impl Admission {
    /// Allows `window` units (at least one) and `budget` bytes at once.
    pub fn new(window: usize, budget: u64) -> Self {
        Self { free_places: window.max(1), budget, reserved: 0 }
    }

    /// Reserves a place and `bytes`.
    pub fn admit(&mut self, bytes: u64) -> Result<Ticket, Refusal> {
        if bytes > self.budget {
            return Err(Refusal::TooLarge);
        }
        if self.free_places == 0 || bytes > self.budget - self.reserved {
            return Err(Refusal::Full);
        }
        self.free_places -= 1;
        self.reserved += bytes;
        Ok(Ticket { bytes })
    }

    /// Ends a reservation.
    pub fn release(&mut self, ticket: Ticket) {
        self.free_places += 1;
        self.reserved -= ticket.bytes;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_window_and_the_budget_each_hold_work_back() {
        let mut admission = Admission::new(2, 100);
        assert_eq!(admission.admit(101).unwrap_err(), Refusal::TooLarge);
        let first = admission.admit(70).unwrap();
        assert_eq!(admission.admit(31).unwrap_err(), Refusal::Full);
        let _second = admission.admit(30).unwrap();
        assert_eq!(admission.admit(0).unwrap_err(), Refusal::Full);
        admission.release(first);
        assert!(admission.admit(70).is_ok());
    }
}
