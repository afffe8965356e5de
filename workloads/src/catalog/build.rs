//! Tells programs that give the same results from those that may not.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::sync::LazyLock;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use twox_hash::XxHash64;

/// Stands for the code that decides results: the source of this crate and of `hetra-formula`, and
/// any operations of a user's own. The compiler, the processor and the rest of the program do not
/// count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Build(u64);

/// What a catalog has beyond the built-in operations.
#[derive(Clone, Default)]
pub(super) struct Additions {
    /// By name. An operation without a version takes the program's checksum as one.
    pub(super) versions: BTreeMap<String, Option<String>>,
    pub(super) replaces_built_in: bool,
}

impl Additions {
    pub(super) fn build(&self) -> Build {
        let versions = self.versions.iter();
        let versions =
            versions.map(|(name, stated)| (name, stated.as_ref().ok_or_else(|| &*PROGRAM)));
        let sources = [env!("HETRA_SOURCE_HASH"), hetra_formula::SOURCE_HASH];
        Build(hash(&(sources, Vec::from_iter(versions))))
    }
}

/// A hash that is the same in every program.
pub(crate) fn hash(value: &impl Serialize) -> u64 {
    XxHash64::oneshot(0, &serde_json::to_vec(value).expect("it has only plain data"))
}

/// A program that cannot be read matches no other.
static PROGRAM: LazyLock<Result<u32, SystemTime>> =
    LazyLock::new(|| program_checksum().map_err(|_| SystemTime::now()));

fn program_checksum() -> io::Result<u32> {
    let mut file = BufReader::with_capacity(1 << 17, File::open(std::env::current_exe()?)?);
    let mut checksum = crc32fast::Hasher::new();
    while !file.fill_buf()?.is_empty() {
        checksum.update(file.buffer());
        file.consume(file.buffer().len());
    }
    Ok(checksum.finalize())
}

impl std::fmt::Display for Build {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{:016x}", self.0)
    }
}

impl From<Build> for String {
    fn from(build: Build) -> Self {
        build.to_string()
    }
}

impl TryFrom<String> for Build {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        u64::from_str_radix(&text, 16).map(Self)
    }
}
