//! Values in a device's memory.

use hetra_devices::{DeviceBuffer, DeviceError, Queue};

use crate::{Buffer, Portable};

/// A `T` whose payload is on a device. Clones share the payload.
pub struct OnDevice<T: Portable> {
    /// What gives the bytes their meaning.
    pub header: T::Header,
    /// The bytes of [`Portable::payload`].
    pub buffer: DeviceBuffer,
}

impl<T: Portable> OnDevice<T> {
    /// Copies a value to the queue's device, for later work on that queue.
    pub fn upload(queue: &mut Queue, value: &T) -> Result<Self, DeviceError> {
        Ok(Self { header: value.header(), buffer: queue.upload(value.payload())? })
    }

    /// Waits for the queue's work and copies the value to the host.
    pub fn download(&self, queue: &mut Queue) -> Result<T, DeviceError> {
        let mut payload = Buffer::for_overwrite(self.buffer.len());
        queue.download(&self.buffer, &mut payload)?;
        Ok(T::from_parts(self.header.clone(), payload))
    }
}

impl<T: Portable> Clone for OnDevice<T> {
    fn clone(&self) -> Self {
        Self { header: self.header.clone(), buffer: self.buffer.clone() }
    }
}
