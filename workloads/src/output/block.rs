//! A tile's findings as bytes, exactly and the same on any machine.
//!
//! Numbers are little-endian. A block holds:
//!
//! | Bytes | Content |
//! |---|---|
//! | 4 | `HTRB` |
//! | 4 | The format's version |
//! | 8, 8 | The numbers of rows and of columns |
//! | | For each column: its kind (1), its name's length (8), its name in UTF-8, its values |
//! | | For each row: its object's number of runs (4) |
//! | | For each run: its row, first column and end (4 each) |
//! | | For each picture: its step, x, y, width and height (8 each), and its RGB pixels |
//! | 4 | The CRC-32 of all of the above |

use super::{Findings, Footprints, Picture, SlideRun};
use crate::image::Rect;
use crate::table::{Column, Table, Values};

const MAGIC: [u8; 4] = *b"HTRB";
const VERSION: u32 = 1;

const FLAGS: u8 = 0;
const INTEGERS: u8 = 1;
const FLOATS: u8 = 2;
const DOUBLES: u8 = 3;

/// Why bytes are not a block.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    /// They were cut short or altered.
    #[error("the block is damaged")]
    Damaged,
    /// They are intact, but in another version of the format.
    #[error("the block has format version {0}, and this program reads version {VERSION}")]
    Version(u32),
}

/// The findings as a block.
pub fn encode(Findings { table, footprints, pictures }: &Findings) -> Vec<u8> {
    let (rows, columns) = (table.rows(), table.columns.len());
    let pixels: usize = pictures.iter().map(|picture| 3 * picture.pixels.len() + 64).sum();
    let runs = size_of_val(&footprints.runs[..]);
    let mut bytes = Vec::with_capacity((columns + 1) * (rows * 5 + 64) + runs + pixels);
    bytes.extend(MAGIC);
    bytes.extend(VERSION.to_le_bytes());
    bytes.extend((rows as u64).to_le_bytes());
    bytes.extend((columns as u64).to_le_bytes());
    for Column { name, values } in &table.columns {
        match values {
            Values::Flags(values) => put(&mut bytes, FLAGS, name, values, |flag| [u8::from(flag)]),
            Values::Integers(values) => put(&mut bytes, INTEGERS, name, values, u32::to_le_bytes),
            Values::Floats(values) => put(&mut bytes, FLOATS, name, values, f32::to_le_bytes),
            Values::Doubles(values) => put(&mut bytes, DOUBLES, name, values, f64::to_le_bytes),
        }
    }
    append(&mut bytes, &footprints.counts, u32::to_le_bytes);
    append(&mut bytes, bytemuck::cast_slice(&footprints.runs), u32::to_le_bytes);
    for &Picture { step, place: Rect { x, y, width, height }, ref pixels } in pictures {
        append(&mut bytes, &[step, x, y, width, height], |number| (number as u64).to_le_bytes());
        bytes.extend(pixels.as_flattened());
    }
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

fn put<T: Copy, const N: usize>(
    bytes: &mut Vec<u8>,
    kind: u8,
    name: &str,
    values: &[T],
    to_bytes: impl Fn(T) -> [u8; N],
) {
    bytes.push(kind);
    bytes.extend((name.len() as u64).to_le_bytes());
    bytes.extend(name.as_bytes());
    append(bytes, values, to_bytes);
}

fn append<T: Copy, const N: usize>(
    bytes: &mut Vec<u8>,
    values: &[T],
    to_bytes: impl Fn(T) -> [u8; N],
) {
    let start = bytes.len();
    bytes.resize(start + values.len() * N, 0);
    for (place, &value) in bytes[start..].as_chunks_mut().0.iter_mut().zip(values) {
        *place = to_bytes(value);
    }
}

/// The findings that [`encode`] was given.
pub fn decode(bytes: &[u8]) -> Result<Findings, DecodeError> {
    open(bytes)?.findings().ok_or(DecodeError::Damaged)
}

/// Their table alone, which is the lesser part.
pub(super) fn decode_table(bytes: &[u8]) -> Result<Table, DecodeError> {
    Ok(open(bytes)?.table().ok_or(DecodeError::Damaged)?.0)
}

/// What follows the version in an intact block.
fn open(bytes: &[u8]) -> Result<Unread<'_>, DecodeError> {
    let (content, checksum) = bytes.split_last_chunk().ok_or(DecodeError::Damaged)?;
    let mut unread = Unread(content);
    if crc32fast::hash(content).to_le_bytes() != *checksum || unread.array() != Some(MAGIC) {
        return Err(DecodeError::Damaged);
    }
    match unread.array().map(u32::from_le_bytes).ok_or(DecodeError::Damaged)? {
        VERSION => Ok(unread),
        other => Err(DecodeError::Version(other)),
    }
}

/// The rest of a block. No count is trusted beyond the bytes that are there.
struct Unread<'a>(&'a [u8]);

impl Unread<'_> {
    /// With its number of rows, which a table without columns does not tell.
    fn table(&mut self) -> Option<(Table, usize)> {
        let (rows, columns) = (self.count()?, self.count()?);
        let columns = (0..columns).map(|_| self.column(rows)).collect::<Option<_>>()?;
        Some((Table { columns }, rows))
    }

    fn findings(&mut self) -> Option<Findings> {
        let (table, rows) = self.table()?;
        let counts = self.values(rows, u32::from_le_bytes)?;
        let runs = counts.iter().map(|&count| count as usize).sum();
        let runs = self.values(runs, |bytes: [u8; size_of::<SlideRun>()]| {
            let [y, start, end] = bytemuck::cast::<_, [[u8; 4]; 3]>(bytes).map(u32::from_le_bytes);
            SlideRun { y, start, end }
        })?;
        let footprints = Footprints { counts, runs };
        let mut pictures = Vec::new();
        while !self.0.is_empty() {
            pictures.push(self.picture()?);
        }
        Some(Findings { table, footprints, pictures })
    }

    fn picture(&mut self) -> Option<Picture> {
        let (step, x, y) = (self.count()?, self.count()?, self.count()?);
        let place = Rect { x, y, width: self.count()?, height: self.count()? };
        let pixels = self.values(place.width.checked_mul(place.height)?, |pixel| pixel)?;
        Some(Picture { step, place, pixels })
    }

    fn column(&mut self, rows: usize) -> Option<Column> {
        let [kind] = self.array()?;
        let name_length = self.count()?;
        let name = str::from_utf8(self.0.split_off(..name_length)?).ok()?.to_owned();
        let values = match kind {
            FLAGS => Values::Flags(self.values(rows, |[byte]| byte != 0)?),
            INTEGERS => Values::Integers(self.values(rows, u32::from_le_bytes)?),
            FLOATS => Values::Floats(self.values(rows, f32::from_le_bytes)?),
            DOUBLES => Values::Doubles(self.values(rows, f64::from_le_bytes)?),
            _ => return None,
        };
        Some(Column { name, values })
    }

    fn values<T, const N: usize>(
        &mut self,
        rows: usize,
        from_bytes: impl Fn([u8; N]) -> T,
    ) -> Option<Vec<T>> {
        let (values, _) = self.0.split_off(..rows.checked_mul(N)?)?.as_chunks();
        Some(values.iter().copied().map(from_bytes).collect())
    }

    fn count(&mut self) -> Option<usize> {
        u64::from_le_bytes(self.array()?).try_into().ok()
    }

    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::output::random_table;

    fn with_new_checksum(mut block: Vec<u8>) -> Vec<u8> {
        block.truncate(block.len() - 4);
        block.extend(crc32fast::hash(&block).to_le_bytes());
        block
    }

    #[test]
    fn tables_come_back_unchanged() {
        for table in
            [Table::default(), random_table(1, 0), random_table(2, 1), random_table(3, 999)]
        {
            let findings = Findings::from(table);
            assert_eq!(decode(&encode(&findings)), Ok(findings));
        }
    }

    #[test]
    fn version_1_keeps_its_bytes() {
        let column = Column { name: "a".into(), values: Values::Floats(vec![f32::NAN]) };
        let runs = vec![SlideRun { y: 7, start: 8, end: 9 }];
        let footprints = Footprints { counts: vec![1], runs };
        let place = Rect { x: 2, y: 3, width: 1, height: 1 };
        let pictures = vec![Picture { step: 4, place, pixels: vec![*b"RGB"] }];
        let block =
            encode(&Findings { table: Table { columns: vec![column] }, footprints, pictures });
        let one = [1, 0, 0, 0, 0, 0, 0, 0];
        let content = [&b"HTRB\x01\0\0\0"[..], &one, &one, &[2], &one, b"a\0\0\xC0\x7F"].concat();
        let footprints = [1, 7, 8, 9].map(u32::to_le_bytes).concat();
        let picture = [4, 2, 3, 1, 1].map(u64::to_le_bytes).concat();
        assert_eq!(
            block[..block.len() - 4],
            [content, footprints, picture, b"RGB".into()].concat()
        );
        assert_eq!(encode(&decode(&block).unwrap()), block);
    }

    #[test]
    fn any_cut_or_changed_byte_is_detected() {
        let block = encode(&random_table(4, 20).into());
        for offset in 0..block.len() {
            assert_eq!(decode(&block[..offset]), Err(DecodeError::Damaged));
            let mut changed = block.clone();
            changed[offset] ^= 1 << (offset % 8);
            assert_eq!(decode(&changed), Err(DecodeError::Damaged));
        }
        assert_eq!(decode(&vec![0; block.len()]), Err(DecodeError::Damaged));
    }

    #[test]
    fn a_right_checksum_does_not_excuse_wrong_fields() {
        let block = encode(&random_table(5, 20).into());
        let with_byte = |offset: usize, byte| {
            let mut changed = block.clone();
            changed[offset] = byte;
            decode(&with_new_checksum(changed))
        };
        assert_eq!(with_byte(4, 2), Err(DecodeError::Version(2)));
        // The top bytes of both counts, the first column's kind and its name's length.
        for offset in [15, 23, 24, 32] {
            assert_eq!(with_byte(offset, 0xFF), Err(DecodeError::Damaged));
        }
    }
}
