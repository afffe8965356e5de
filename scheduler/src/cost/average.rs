//! A running mean that shrugs off one stall and follows a lasting change.

/// The number of recent samples that a mean covers, roughly.
const MEMORY: u32 = 32;
/// How many samples a guess is worth once the first sample has borne it out.
const GUESS_WEIGHT: u32 = 3;
/// A sample surprises if it is this many times the mean, or the mean this many times it.
const SURPRISE: f64 = 1.8;
/// After this many surprises in a row on one side, the mean starts again from them.
const STREAK: i32 = 4;
/// A sample counts as at most this many times the mean.
const LARGEST_RATIO: f64 = 4.0;

#[derive(Clone, Copy, Debug)]
pub(super) struct Average {
    pub(super) mean: f64,
    /// How many samples the mean is worth.
    pub(super) weight: u32,
    /// The latest surprises in a row, negative if they were low, and the least surprising of them.
    streak: i32,
    mildest: f64,
}

impl Average {
    pub(super) fn new(mean: f64, weight: u32) -> Self {
        Self { mean, weight: weight.min(MEMORY), streak: 0, mildest: mean }
    }

    /// Makes the mean give way to the next sample, if that disagrees with it.
    pub(super) fn doubt(&mut self) {
        self.weight = 0;
    }

    #[inline]
    pub(super) fn add(&mut self, sample: f64) {
        let side =
            i32::from(sample > self.mean * SURPRISE) - i32::from(sample * SURPRISE < self.mean);
        if side == 0 {
            self.streak = 0;
            if self.weight == 0 {
                self.weight = GUESS_WEIGHT;
            }
        } else if self.starts_again(sample, side) {
            return;
        }
        self.weight = MEMORY.min(self.weight + 1);
        self.mean += (sample.min(self.mean * LARGEST_RATIO) - self.mean) / f64::from(self.weight);
    }

    fn starts_again(&mut self, sample: f64, side: i32) -> bool {
        // Cold caches and stalls only ever add time, so early on a low sample is the one to trust.
        if self.weight == 0 || side < 0 && self.weight < GUESS_WEIGHT {
            *self = Self::new(sample, 1);
            return true;
        }
        if self.streak.signum() != side {
            (self.streak, self.mildest) = (0, sample);
        }
        self.streak += side;
        self.mildest = if side > 0 { self.mildest.min(sample) } else { self.mildest.max(sample) };
        let lasting = self.streak.abs() == STREAK;
        if lasting {
            *self = Self::new(self.mildest, GUESS_WEIGHT);
        }
        lasting
    }
}
