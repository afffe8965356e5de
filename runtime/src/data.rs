//! What tasks pass to each other.

use std::path::PathBuf;

use bytemuck::Pod;

use crate::Buffer;

/// A value that tasks read or produce.
///
/// The defaults suit small values, so `impl Data for Settings {}` is often all that a type needs.
pub trait Data: Send + Sync + 'static {
    /// How much work the value stands for, in a unit of the type's choosing, such as pixels.
    ///
    /// A task's size is that of its largest input. Its time and memory are estimated from that.
    fn size(&self) -> usize {
        1
    }

    /// The memory that the value holds, which is also what a copy to a device moves.
    fn bytes(&self) -> usize {
        size_of_val(self)
    }
}

/// A value that can move to a device: one block of bytes, and a header that stays on the host.
pub trait Portable: Data {
    /// What gives the bytes their meaning, such as an image's width and height.
    type Header: Clone + Send + Sync + 'static;

    /// The part that stays on the host.
    fn header(&self) -> Self::Header;

    /// The part that kernels see. Its length is [`Data::bytes`].
    fn payload(&self) -> &[u8];

    /// Joins a header and downloaded bytes.
    fn from_parts(header: Self::Header, payload: Buffer<u8>) -> Self;

    /// The [`Data::size`] of a value with this header.
    fn size_from(header: &Self::Header) -> usize;
}

macro_rules! small_data {
    ($($type:ty),*) => { $(impl Data for $type {})* };
}

small_data!((), bool, char, f32, f64, &'static str, String, PathBuf);
small_data!(u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize);

impl<T: Data> Data for Option<T> {
    fn size(&self) -> usize {
        self.as_ref().map_or(0, T::size)
    }

    fn bytes(&self) -> usize {
        self.as_ref().map_or(0, T::bytes)
    }
}

impl<A: Data, B: Data> Data for (A, B) {
    fn size(&self) -> usize {
        self.0.size().max(self.1.size())
    }

    fn bytes(&self) -> usize {
        self.0.bytes() + self.1.bytes()
    }
}

impl<T: Send + Sync + 'static> Data for Vec<T> {
    fn size(&self) -> usize {
        self.len()
    }

    fn bytes(&self) -> usize {
        size_of_val(self.as_slice())
    }
}

impl<T: Pod + Send + Sync> Data for Buffer<T> {
    fn size(&self) -> usize {
        self.len()
    }

    fn bytes(&self) -> usize {
        self.payload().len()
    }
}

impl<T: Pod + Send + Sync> Portable for Buffer<T> {
    /// The number of elements.
    type Header = usize;

    fn header(&self) -> usize {
        self.len()
    }

    fn payload(&self) -> &[u8] {
        bytemuck::cast_slice(self)
    }

    fn from_parts(len: usize, payload: Buffer<u8>) -> Self {
        let mut buffer = payload.cast();
        buffer.truncate(len);
        buffer
    }

    fn size_from(len: &usize) -> usize {
        *len
    }
}
