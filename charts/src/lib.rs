//! The tables, charts and pages of Hetra's reports. A page needs no other file and no script.

#![forbid(unsafe_code)]

mod drawing;
mod gantt;
mod numbers;
mod page;
mod table;

pub use drawing::{Axis, COLOUR_COUNT, FAINT, MUTED, WIDTH, colour, svg};
pub use gantt::gantt;
pub use numbers::{count, duration, figure, percent, quantity};
pub use page::{legend, page};
pub use table::Table;
