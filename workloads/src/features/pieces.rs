//! Tells an object in several pieces from several objects that share a label.

use super::{Objects, Run, Summaries};
use hetra::Data;

/// A label with a piece far from the rest.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "label {label} is used at x = {}, y = {} and again at x = {}, y = {}; \
     give each object a label of its own",
    places[0].0, places[0].1, places[1].0, places[1].1
)]
pub struct SharedLabel {
    /// The label.
    pub label: u32,
    /// The column and row on the slide of two pixels that have it.
    pub places: [(usize, usize); 2],
}

/// The label of each object, once it is seen to be one object.
///
/// It may be in several 8-connected pieces, as when another is drawn across it. But at most
/// `most_gap` rows or columns may lie between the bounding box of its largest piece and any other's.
pub fn checked_labels(objects: &Objects, most_gap: u32) -> Result<Summaries<u32>, SharedLabel> {
    let window = objects.tile().window;
    for (runs, label) in objects.runs().zip(objects.labels()) {
        if runs.array_windows().all(|[above, below]| touch(above, below)) {
            continue;
        }
        let pieces = pieces(runs);
        let largest = pieces.iter().max_by_key(|piece| piece.area).expect("an object has pixels");
        if let Some(stray) = pieces.iter().find(|piece| piece.gap_to(largest) > most_gap) {
            let place = |Run { start, y, .. }| (window.x + start as usize, window.y + y as usize);
            return Err(SharedLabel { label, places: [largest.first, stray.first].map(place) });
        }
    }
    Ok(Summaries { tile_size: objects.size(), records: objects.labels().collect() })
}

fn touch(above: &Run, below: &Run) -> bool {
    above.y + 1 == below.y && above.start <= below.end && below.start <= above.end
}

struct Piece {
    first: Run,
    area: u32,
    /// The first column and row, and the first past the piece.
    from: [u32; 2],
    to: [u32; 2],
}

impl Piece {
    fn gap_to(&self, other: &Self) -> u32 {
        let along = |axis: usize| {
            self.from[axis].max(other.from[axis]).saturating_sub(self.to[axis].min(other.to[axis]))
        };
        along(0).max(along(1))
    }
}

/// Floods from each run in turn.
fn pieces(runs: &[Run]) -> Vec<Piece> {
    let (mut seen, mut pieces) = (vec![false; runs.len()], Vec::new());
    for (index, &first) in runs.iter().enumerate() {
        if std::mem::replace(&mut seen[index], true) {
            continue;
        }
        let mut piece = Piece { first, area: 0, from: [u32::MAX, first.y], to: [0; 2] };
        let mut pending = vec![first];
        while let Some(Run { start, end, y }) = pending.pop() {
            piece.area += u32::from(end - start);
            piece.from[0] = piece.from[0].min(start.into());
            piece.to = [piece.to[0].max(end.into()), piece.to[1].max(y + 1)];
            for row in [y.wrapping_sub(1), y + 1] {
                let from = runs.partition_point(|run| (run.y, run.end) < (row, start));
                let near = runs[from..].iter().take_while(|run| (run.y, run.start) <= (row, end));
                for (run, seen) in near.zip(&mut seen[from..]) {
                    if !std::mem::replace(seen, true) {
                        pending.push(*run);
                    }
                }
            }
        }
        pieces.push(piece);
    }
    pieces
}
