//! A deterministic task scheduler with no clock, thread or I/O.
