//! The progress bar, which is drawn only on a terminal.

use std::path::Path;
use std::sync::LazyLock;

use hetra_workloads::analysis::Progress;
use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

/// Every bar is added here, so that a warning can be printed above it.
pub(crate) static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Shows one slide's progress until the returned function is dropped.
pub(crate) fn for_slide(slide: &Path) -> impl FnMut(Progress) + use<> {
    let style = |template| ProgressStyle::with_template(template).expect("the template is valid");
    let name = slide.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let bar = BARS.add(ProgressBar::no_length().with_finish(ProgressFinish::AndClear));
    bar.set_style(style("{prefix}: {msg}"));
    bar.set_prefix(name);
    move |progress| match progress {
        Progress::Tiles { done: 0, total } => {
            bar.set_style(style("{prefix} {wide_bar} {pos}/{len} tiles, {eta} left"));
            bar.set_length(total as u64);
            bar.reset_eta();
        }
        Progress::Tiles { done, .. } => bar.set_position(done as u64),
        other => {
            bar.set_style(style("{prefix}: {msg}"));
            bar.set_message(if other == Progress::Preparing { "sampling" } else { "writing" });
        }
    }
}
