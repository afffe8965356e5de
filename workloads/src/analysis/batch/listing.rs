//! Tells the slides in a folder from what else lies there.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use crate::analysis::folder::owner;
use crate::output::Format;
use crate::slide::Slide;

/// What other tools add to a slide's stem for a picture that goes with it.
const SIDECAR_WORDS: &[&str] =
    &["label", "labels", "macro", "mask", "overview", "preview", "thumb", "thumbnail"];

/// The formats of such pictures. A file in a scanner's format is a slide, whatever its name.
const SIDECAR_EXTENSIONS: &[&str] = &["jpeg", "jpg", "png", "tif", "tiff"];

/// Why something is not among a batch's slides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum SkipReason {
    /// Its name starts with a dot.
    Hidden,
    /// Hetra wrote it.
    Results,
    /// It is a folder inside one that was named.
    Subfolder,
    /// Its extension is not that of a slide or an image.
    NotAnImage,
    /// It is named as another image's thumbnail, label or mask.
    Sidecar,
    /// It is in the batch already.
    Repeated,
}

impl std::fmt::Display for SkipReason {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::Hidden => "hidden",
            Self::Results => "Hetra's own results",
            Self::Subfolder => "subfolders are not searched",
            Self::NotAnImage => "not named as a slide or image",
            Self::Sidecar => "a thumbnail, label or mask of another image",
            Self::Repeated => "named twice",
        })
    }
}

/// A folder's entries in the order of their names, each with the reason to skip it, if any.
pub(super) fn list(folder: &Path, out: &Path) -> io::Result<Vec<(PathBuf, Option<SkipReason>)>> {
    let entries = folder.read_dir()?.map(|entry| Ok(entry?.path()));
    let mut paths = entries.collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    let images = paths.iter().filter(|path| Slide::is_named_like_one(path));
    let names =
        images.flat_map(|path| [path.file_stem(), path.file_name(), ome_stem(path)]).flatten();
    let names: HashSet<_> = names.map(|name| name.to_string_lossy()).collect();
    let (holds_results, out) = (owner(folder).is_some(), out.canonicalize().ok());

    let reason = |path: &Path| {
        let name = path.file_name()?.to_string_lossy();
        let is_sidecar = |(slide, word): (&str, &str)| {
            SIDECAR_WORDS.contains(&&*word.to_lowercase())
                && names.contains(slide)
                && SIDECAR_EXTENSIONS.iter().any(|extension| has_extension(path, extension))
        };
        Some(if name.starts_with('.') {
            SkipReason::Hidden
        } else if path.is_dir() {
            let is_own = owner(path).is_some() || path.canonicalize().ok() == out;
            if is_own { SkipReason::Results } else { SkipReason::Subfolder }
        } else if holds_results && Format::ALL.iter().any(|format| format.file_name() == name) {
            SkipReason::Results
        } else if !Slide::is_named_like_one(path) {
            SkipReason::NotAnImage
        } else if path
            .file_stem()?
            .to_string_lossy()
            .rsplit_once(['.', '_', '-'])
            .is_some_and(is_sidecar)
        {
            SkipReason::Sidecar
        } else {
            return None;
        })
    };
    Ok(paths.iter().map(|path| (path.clone(), reason(path))).collect())
}

/// The `a` of `a.ome.tif`.
fn ome_stem(path: &Path) -> Option<&OsStr> {
    path.file_stem().map(Path::new).filter(|stem| has_extension(stem, "ome"))?.file_stem()
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}
