//! Names for the things that the scheduler tracks.

macro_rules! dense_id {
    ($(#[$doc:meta])* $name:ident($integer:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name($integer);

        impl $name {
            #[inline]
            pub(crate) fn new(index: usize) -> Self {
                Self(index.try_into().expect(concat!("out of ", stringify!($name), "s")))
            }

            /// A small number, counted from 0, for use as an index.
            #[inline]
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

dense_id! {
    /// Something that runs one task at a time: a CPU core, or a queue of an accelerator.
    WorkerId(u32)
}
dense_id! {
    /// A set of workers that are equally fast at everything.
    ClassId(u8)
}
dense_id! {
    /// A memory space.
    MemoryId(u32)
}
dense_id! {
    /// A kind of task, with costs of its own.
    OperationId(u32)
}
dense_id! {
    /// Data that is written once. The id is reused after [`Action::Free`](crate::Action::Free).
    ValueId(u32)
}

impl MemoryId {
    /// The memory that every platform has.
    pub const HOST: Self = Self(0);
}

/// Tells a task from others that had its slot. It is never zero, so an `Option` takes no more room.
pub(crate) type Serial = std::num::NonZeroU32;

/// A task. Ids order by submission, except that the count starts again every 2³² tasks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskId {
    pub(crate) serial: Serial,
    pub(crate) slot: u32,
}

impl TaskId {
    /// A small number that no other unfinished task has, for use as an index.
    #[inline]
    pub fn index(self) -> usize {
        self.slot as usize
    }
}

/// A set of device classes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClassSet(u64);

impl ClassSet {
    /// The most classes that a platform can have.
    pub const CAPACITY: usize = u64::BITS as usize;

    /// Whether `class` is a member.
    #[inline]
    pub fn contains(self, class: ClassId) -> bool {
        self.0 >> class.0 & 1 == 1
    }

    /// Whether there is no member.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Adds a member.
    #[inline]
    pub fn insert(&mut self, class: ClassId) {
        self.0 |= 1 << class.0;
    }

    /// The members that `other` has too.
    #[inline]
    pub fn intersection(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    /// The members that `other` lacks.
    #[inline]
    pub fn difference(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// The members, in the order in which they were added to the platform.
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = ClassId> + Clone {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            let class = (rest != 0).then(|| ClassId(rest.trailing_zeros() as u8));
            rest &= rest.wrapping_sub(1);
            class
        })
    }
}

impl FromIterator<ClassId> for ClassSet {
    fn from_iter<I: IntoIterator<Item = ClassId>>(classes: I) -> Self {
        Self(classes.into_iter().fold(0, |bits, class| bits | 1 << class.0))
    }
}
