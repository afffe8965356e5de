//! Operations on colour and grey images.
