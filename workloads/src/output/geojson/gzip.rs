//! Gzip for text whose writer knows what repeats.
//!
//! A general compressor spends its time searching for repeats, which here would take longer than
//! finding the nuclei. The repeats are always a feature's keys, and the rest is mostly digits. So
//! the writer names its [`Phrase`]s, and one Huffman code that favours digits serves every file.
//! The format is that of RFC 1951 and RFC 1952.

use std::io::{self, Write};
use std::sync::LazyLock;

use crc32fast::Hasher;

const END_OF_BLOCK: usize = 256;
const SHORTEST_COPY: usize = 3;
/// One less than the format allows, which avoids its special case.
const LONGEST_COPY: usize = 257;
const FARTHEST_COPY: usize = 32_768;

/// The checksum is fastest on long stretches, so this much text is gathered for it.
const CHECKSUM_BATCH: usize = 8192;

/// Some bits, the first of them lowest, and their number.
type Bits = (u32, u32);

/// The codes of bytes and lengths, and of distances. Each uses up its code space exactly.
static CODES: LazyLock<([Bits; 286], [Bits; 30])> = LazyLock::new(|| {
    let symbols = canonical(|symbol| match u8::try_from(symbol) {
        Ok(b'0'..=b'9' | b',') => 4,
        Ok(b'[' | b']' | b'.') => 5,
        Ok(..=202) => 11,
        _ if symbol <= END_OF_BLOCK => 12,
        _ => 8,
    });
    (symbols, canonical(|symbol| if matches!(symbol, 21 | 22) { 4 } else { 5 }))
});

/// The Huffman code that the format derives from each symbol's length.
fn canonical<const N: usize>(length_of: impl Fn(usize) -> u32) -> [Bits; N] {
    let (mut codes, mut next) = ([(0, 0); N], 0_u32);
    for length in 1..16 {
        next <<= 1;
        for symbol in (0..N).filter(|&symbol| length_of(symbol) == length) {
            codes[symbol] = (next.reverse_bits() >> (32 - length), length);
            next += 1;
        }
    }
    codes
}

/// Text that one [`Compressor`] is given again and again.
pub(super) struct Phrase {
    text: Vec<u8>,
    /// Where it last started.
    position: Option<usize>,
}

impl Phrase {
    pub(super) fn new(text: impl Into<Vec<u8>>) -> Self {
        Self { text: text.into(), position: None }
    }
}

/// A compressed stretch of a file's text.
pub(crate) struct Part {
    bytes: Vec<u8>,
    length: usize,
    checksum: Hasher,
}

impl hetra::Data for Part {
    fn bytes(&self) -> usize {
        self.bytes.len()
    }
}

/// Makes a [`Part`].
pub(super) struct Compressor {
    part: Part,
    /// Fewer than 32 bits that follow the part's bytes, and their number.
    pending: (u64, u32),
    /// The text that the checksum does not cover yet.
    unchecked: Vec<u8>,
    codes: &'static ([Bits; 286], [Bits; 30]),
}

impl Compressor {
    pub(super) fn new() -> Self {
        let part = Part { bytes: Vec::new(), length: 0, checksum: Hasher::new() };
        let mut this = Self { part, pending: (0, 0), unchecked: Vec::new(), codes: &CODES };
        let (symbols, distances) = this.codes;
        // A block with its own codes: 286 symbols, 30 distances, and 19 ways to state a length.
        this.put([(0b100, 3), (286 - 257, 5), (30 - 1, 5), (19 - 4, 4)]);
        // The three that stand for repeats are not used, and the other sixteen take 4 bits each.
        this.put([(0, 3); 3].into_iter().chain([(4, 3); 16]));
        let lengths = symbols.iter().chain(distances).map(|&(_, length)| length);
        this.put(lengths.map(|length| (length.reverse_bits() >> 28, 4)));
        this
    }

    pub(super) fn text(&mut self, text: &[u8]) {
        let symbols = &self.codes.0;
        let (pairs, odd) = text.as_chunks();
        self.put(pairs.iter().map(|&[first, second]| {
            then(symbols[usize::from(first)], symbols[usize::from(second)])
        }));
        self.put(odd.iter().map(|&byte| symbols[usize::from(byte)]));
        self.count(text);
    }

    pub(super) fn phrase(&mut self, Phrase { text, position }: &mut Phrase) {
        let distance = position.replace(self.part.length).map(|last| self.part.length - last);
        for piece in text.chunks(LONGEST_COPY) {
            match distance {
                Some(distance @ ..=FARTHEST_COPY) if piece.len() >= SHORTEST_COPY => {
                    let (symbols, distances) = self.codes;
                    self.put([
                        ranged(&symbols[END_OF_BLOCK + 1..], 2, piece.len() - SHORTEST_COPY),
                        ranged(distances, 1, distance - 1),
                    ]);
                    self.count(piece);
                }
                _ => self.text(piece),
            }
        }
    }

    pub(super) fn finish(mut self) -> Part {
        // An empty stored block brings the part to a whole byte, so that another can follow.
        self.put([self.codes.0[END_OF_BLOCK], (0b000, 3)]);
        let (bits, count) = self.pending;
        self.part.bytes.extend(&bits.to_le_bytes()[..count.div_ceil(8) as usize]);
        self.part.bytes.extend([0, 0, 0xFF, 0xFF]);
        self.part.checksum.update(&self.unchecked);
        self.part
    }

    fn put(&mut self, codes: impl IntoIterator<Item = Bits>) {
        let (mut bits, mut count) = self.pending;
        for (code, length) in codes {
            bits |= u64::from(code) << count;
            count += length;
            // Storing every time costs less than a branch that cannot be predicted.
            let (bytes, full) = (&mut self.part.bytes, count & 32);
            let end = bytes.len() + full as usize / 8;
            bytes.extend_from_slice(&(bits as u32).to_le_bytes());
            bytes.truncate(end);
            (bits, count) = (bits >> full, count - full);
        }
        self.pending = (bits, count);
    }

    fn count(&mut self, text: &[u8]) {
        self.part.length += text.len();
        self.unchecked.extend_from_slice(text);
        if self.unchecked.len() >= CHECKSUM_BATCH {
            self.part.checksum.update(&self.unchecked);
            self.unchecked.clear();
        }
    }
}

fn then(first: Bits, second: Bits) -> Bits {
    (first.0 | second.0 << first.1, first.1 + second.1)
}

/// A length or a distance, less its least value. Its leading one and the `kept` bits after that
/// choose a symbol, and the other bits follow as they are.
fn ranged(codes: &[Bits], kept: u32, value: usize) -> Bits {
    let extra = (value | 1).ilog2().saturating_sub(kept);
    let symbol = ((extra as usize) << kept) + (value >> extra);
    then(codes[symbol], (value as u32 & ((1 << extra) - 1), extra))
}

/// Writes the parts as one gzip member, since not every reader goes on to a second.
pub(super) fn write(
    mut file: impl Write,
    parts: impl Iterator<Item: AsRef<Part>>,
) -> io::Result<()> {
    const HEADER: [u8; 10] = [0x1F, 0x8B, 8, 0, 0, 0, 0, 0, 0, 0xFF];
    const EMPTY_LAST_BLOCK: [u8; 2] = [3, 0];
    file.write_all(&HEADER)?;
    let (mut checksum, mut length) = (Hasher::new(), 0_u32);
    for part in parts {
        let part = part.as_ref();
        file.write_all(&part.bytes)?;
        checksum.combine(&part.checksum);
        length = length.wrapping_add(part.length as u32);
    }
    let (checksum, length) = (checksum.finalize().to_le_bytes(), length.to_le_bytes());
    file.write_all(&[&EMPTY_LAST_BLOCK[..], &checksum, &length].concat())
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use rand::RngExt;

    use super::*;

    #[test]
    fn zlib_reads_back_any_bytes_with_phrases_of_any_length_and_distance() {
        let mut random = crate::testing::seeded(1);
        let mut expected = Vec::<u8>::new();
        let parts = [0, 1, 30, 3000, 30_000].map(|steps| {
            let mut compressor = Compressor::new();
            let mut phrases = Vec::from_iter((0..600).map(|length| {
                Phrase::new(Vec::from_iter((0..length).map(|_| random.random::<u8>())))
            }));
            for _ in 0..steps {
                let choices = phrases.len() >> random.random_range(0..9);
                let phrase = &mut phrases[random.random_range(0..choices)];
                expected.extend(&phrase.text);
                match random.random_ratio(1, 4) {
                    true => compressor.text(&phrase.text),
                    false => compressor.phrase(phrase),
                }
            }
            Box::new(compressor.finish())
        });
        let (mut file, mut text) = (Vec::new(), Vec::new());
        write(&mut file, parts.into_iter()).unwrap();
        flate2::read::GzDecoder::new(&file[..]).read_to_end(&mut text).unwrap();
        assert!(text == expected);
    }

    #[test]
    fn a_repeated_key_and_eight_digits_take_under_seven_bytes() {
        let (mut compressor, mut key) = (Compressor::new(), Phrase::new(",\"perimeter_um\":"));
        for number in 10_000_000..10_001_000 {
            compressor.phrase(&mut key);
            compressor.text(number.to_string().as_bytes());
        }
        assert!(compressor.finish().bytes.len() < 7000);
    }
}
