//! What describes a launch: the program, the grid and the arguments.

use std::collections::BTreeMap;
use std::ffi::c_void;

use parking_lot::Mutex;

use crate::DeviceBuffer;

/// Kernels that are compiled together, on their first launch on each device.
///
/// Keep it in a `static`, or get it from [`generated`](Self::generated): a program is known by its address.
#[derive(Debug)]
pub struct Program {
    pub(crate) name: &'static str,
    sources: &'static [&'static str],
}

impl Program {
    /// A program made of `sources` in order, after the back end's prelude.
    pub const fn new(name: &'static str, sources: &'static [&'static str]) -> Self {
        Self { name, sources }
    }

    /// The program whose one source is `source`, for text that is written at run time.
    ///
    /// Equal arguments give the same program, so each device compiles it once. Like the compiled
    /// code, it is kept until the process ends: pass what varies from use to use as arguments.
    pub fn generated(name: &'static str, source: &str) -> &'static Self {
        static KNOWN: Mutex<BTreeMap<[&str; 2], &Program>> = Mutex::new(BTreeMap::new());
        let mut known = KNOWN.lock();
        let by_any_text: &BTreeMap<[&str; 2], &'static Self> = &known;
        if let Some(&program) = by_any_text.get(&[name, source]) {
            return program;
        }
        let source: &str = Box::leak(source.into());
        let program = Box::leak(Box::new(Self::new(name, Box::leak(Box::new([source])))));
        known.insert([name, source], program);
        program
    }

    /// The whole text, with line numbers that restart in each source for the compiler's messages.
    pub(crate) fn text(&self, prelude: &str) -> String {
        [&[prelude], self.sources].concat().join("\n#line 1\n")
    }

    pub(crate) fn key(&'static self) -> usize {
        std::ptr::from_ref(self).addr()
    }
}

/// How many blocks a launch has, and how many threads each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    pub(crate) blocks: [usize; 2],
    pub(crate) threads: [usize; 2],
    pub(crate) co_resident: bool,
}

impl Grid {
    /// A row of `blocks` blocks.
    pub const fn blocks(blocks: usize, threads: usize) -> Self {
        Self::blocks_2d([blocks, 1], [threads, 1])
    }

    /// A rectangle of blocks, each a rectangle of threads, both as `[x, y]`.
    pub const fn blocks_2d(blocks: [usize; 2], threads: [usize; 2]) -> Self {
        Self { blocks, threads, co_resident: false }
    }

    /// The fewest blocks of `threads` threads that give each item a thread.
    pub const fn covering(items: usize, threads: usize) -> Self {
        Self::covering_2d([items, 1], [threads, 1])
    }

    /// The fewest blocks that give each cell of a `[width, height]` rectangle a thread.
    pub const fn covering_2d(items: [usize; 2], threads: [usize; 2]) -> Self {
        Self::blocks_2d([items[0].div_ceil(threads[0]), items[1].div_ceil(threads[1])], threads)
    }

    /// Makes all blocks run at the same time, so that they may wait for each other.
    ///
    /// The launch is refused if there are more than [`Queue::resident_blocks`](crate::Queue::resident_blocks).
    pub const fn co_resident(self) -> Self {
        Self { co_resident: true, ..self }
    }
}

/// An argument of a kernel. [`args!`](crate::args) makes a list of them.
#[derive(Clone, Copy, Debug)]
pub enum Arg<'a> {
    /// For a `GLOBAL` pointer.
    Buffer(&'a DeviceBuffer),
    /// For a `u32`, `i32` or `f32`.
    Bits32(u32),
    /// For a `u64`, `i64` or `f64`.
    Bits64(u64),
}

impl<'a> Arg<'a> {
    pub(crate) fn buffer(&self) -> Option<&'a DeviceBuffer> {
        if let Self::Buffer(buffer) = self { Some(buffer) } else { None }
    }

    /// The address and size of the value, which is how both drivers take arguments.
    pub(crate) fn value(&self) -> (*const c_void, usize) {
        fn locate<T>(value: &T) -> (*const c_void, usize) {
            (std::ptr::from_ref(value).cast(), size_of::<T>())
        }
        match self {
            Self::Buffer(buffer) => locate(&buffer.memory().handle),
            Self::Bits32(bits) => locate(bits),
            Self::Bits64(bits) => locate(bits),
        }
    }
}

impl<'a> From<&'a DeviceBuffer> for Arg<'a> {
    fn from(buffer: &'a DeviceBuffer) -> Self {
        Self::Buffer(buffer)
    }
}

macro_rules! scalar_args {
    ($variant:ident: $($type:ty),*) => {$(
        impl From<$type> for Arg<'_> {
            fn from(value: $type) -> Self {
                Self::$variant(bytemuck::cast(value))
            }
        }
    )*};
}

scalar_args!(Bits32: u32, i32, f32);
scalar_args!(Bits64: u64, i64, f64);

/// The arguments of a launch, from buffers and scalars: `args![&input, &output, width]`.
#[macro_export]
macro_rules! args {
    ($($arg:expr),* $(,)?) => { &[$($crate::Arg::from($arg)),*] };
}
