//! Waits for the blocks of a slide that this node is to assemble.

use std::collections::BTreeMap;

use hetra_workloads::analysis::station::Piece;

use crate::broker::{Broker, persist};
use crate::id::SlideId;
use crate::{Error, Slide};

/// The pieces of all the tiles in order, or none if the slide ends first.
pub(super) async fn gather(
    broker: &Broker,
    id: SlideId,
    tiles: usize,
) -> Result<Option<Vec<Piece>>, Error> {
    let mut changes = broker.follow(&format!("{id}.>"));
    let (mut pieces, mut early, mut next) = (Vec::new(), BTreeMap::new(), 0);
    while next < tiles {
        match changes.next_or_none().await {
            // Its job may have been forgotten, which sends nothing.
            None if persist(|| broker.open_slide(id)).await?.is_none() => return Ok(None),
            None => {}
            Some(record) if record.key.ends_with(".slide") => match record.read::<Slide>() {
                Some(slide) if slide.state.is_open() => {}
                _ => return Ok(None),
            },
            Some(record) => {
                early.extend(record.read().map(|piece: Piece| (piece.tiles().start, piece)))
            }
        }
        while let Some(piece) = early.remove(&next) {
            next = piece.tiles().end;
            pieces.push(piece);
        }
    }
    Ok(Some(pieces))
}
