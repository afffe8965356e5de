//! An ordered set that takes little more memory than its members, even with millions of them.

use std::collections::VecDeque;
use std::mem::take;

/// The most members in a run. Moving half of them costs about as much as one cache miss.
const RUN: usize = 128;

/// Sorted runs, in order. Unlike a `BTreeSet`'s nodes they fill up when members arrive in order,
/// and a search reads only one of them.
pub(crate) struct SortedSet<T> {
    /// Each with a bound: no member of the run is above it, and all of the next run are. Only a sole
    /// run may be empty.
    runs: VecDeque<(T, VecDeque<T>)>,
    /// An empty run to use next. What one thread frees, an allocator may not give to another.
    spare: VecDeque<T>,
    len: usize,
}

impl<T> Default for SortedSet<T> {
    fn default() -> Self {
        Self { runs: VecDeque::new(), spare: VecDeque::new(), len: 0 }
    }
}

impl<T: Copy + Ord> SortedSet<T> {
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub(crate) fn first(&self) -> Option<T> {
        self.runs.front()?.1.front().copied()
    }

    pub(crate) fn last(&self) -> Option<T> {
        self.runs.back()?.1.back().copied()
    }

    /// The least member that is not below `from`.
    pub(crate) fn first_from(&self, from: T) -> Option<T> {
        let mut runs = self.runs.range(self.run_for(from)..);
        runs.find_map(|(_, run)| run.get(run.partition_point(|&member| member < from)).copied())
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = T> {
        self.runs.iter().flat_map(|(_, run)| run).copied()
    }

    /// Replaces each member, in order, in about the memory that they have now.
    pub(crate) fn map(self, mut replace: impl FnMut(T) -> T) -> Self {
        let mut mapped = Self::default();
        for (_, mut run) in self.runs {
            run.drain(..).for_each(|member| mapped.insert(replace(member)));
            mapped.spare = run;
        }
        mapped
    }

    /// Adds what is not yet a member.
    pub(crate) fn insert(&mut self, new: T) {
        self.len += 1;
        if self.runs.back().is_none_or(|(bound, _)| *bound < new) {
            match self.runs.back_mut().filter(|(_, run)| run.len() < RUN) {
                Some((bound, run)) => {
                    *bound = new;
                    run.push_back(new);
                }
                None => {
                    self.spare.reserve_exact(RUN);
                    self.spare.push_back(new);
                    self.runs.push_back((new, take(&mut self.spare)));
                }
            }
            return;
        }
        let mut index = self.run_for(new);
        if let (bound, run) = &mut self.runs[index]
            && run.len() == RUN
        {
            self.spare.extend(run.drain(RUN / 2..));
            let upper = (*bound, take(&mut self.spare));
            run.shrink_to_fit();
            *bound = run[RUN / 2 - 1];
            let goes_above = new > *bound;
            self.runs.insert(index + 1, upper);
            index += usize::from(goes_above);
        }
        let run = &mut self.runs[index].1;
        run.insert(run.partition_point(|&member| member < new), new);
    }

    /// Takes a member out.
    pub(crate) fn remove(&mut self, member: T) {
        let (index, position) = if self.first() == Some(member) {
            (0, 0)
        } else {
            let index = self.run_for(member);
            (index, self.runs[index].1.binary_search(&member).expect("it is a member"))
        };
        self.len -= 1;
        let run = &mut self.runs[index].1;
        run.remove(position);
        if run.is_empty() && self.len > 0 {
            self.runs.remove(index);
        }
    }

    fn run_for(&self, member: T) -> usize {
        self.runs.partition_point(|(bound, _)| *bound < member)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use rand::rngs::ChaCha8Rng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn it_agrees_with_a_tree_as_it_fills_and_empties() {
        let random = &mut ChaCha8Rng::seed_from_u64(0);
        let (mut set, mut tree) = (SortedSet::default(), BTreeSet::new());
        for step in 0..40_000_u32 {
            let key = if step / 2000 % 3 == 0 { step } else { random.random_range(0..=step) };
            if random.random_bool(if step / 5000 % 2 == 0 { 0.8 } else { 0.1 }) {
                if tree.insert(key) {
                    set.insert(key);
                }
            } else if let Some(&member) = tree.range(key..).next().or(tree.first()) {
                tree.remove(&member);
                set.remove(member);
            }
            if step % 3000 == 0 {
                set = set.map(|member| member ^ 0x155);
                tree = tree.iter().map(|member| member ^ 0x155).collect();
            }
            assert_eq!(set.first_from(key), tree.range(key..).next().copied());
            assert_eq!((set.first(), set.last()), (tree.first().copied(), tree.last().copied()));
            assert!(set.len() == tree.len() && (step % 500 > 0 || set.iter().eq(tree.clone())));
        }
    }
}
