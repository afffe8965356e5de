//! Whole analyses through the library, with operations of the tests' own added to the catalog.

use std::collections::HashMap;
use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hetra::{Operation, Runtime};
use hetra_workloads::analysis::Analysis;
use hetra_workloads::catalog::{Catalog, Reach};
use hetra_workloads::features::{Objects, Outlines, outline};
use hetra_workloads::image::{Dimensions, Image};
use hetra_workloads::recipe::Recipe;
use hetra_workloads::synthetic::SyntheticSlide;
use parking_lot::Mutex;

/// The `nuclei` pipeline with `outline` replaced.
fn nuclei_with(outline: impl Fn(&Objects) -> Outlines + Send + Sync + 'static) -> Analysis {
    let (mut catalog, operation) = (Catalog::default(), Operation::new("outline", outline));
    catalog.register("outline", move |_, context| {
        context.set_reach(Reach::Pixels(0));
        Ok(operation.clone())
    });
    Analysis::new(Recipe::built_in("nuclei").unwrap()).catalog(catalog)
}

fn two_cores() -> Runtime {
    Runtime::builder().devices("cpu:2".parse().unwrap()).build().unwrap()
}

#[test]
fn a_panicking_operation_fails_the_slide_and_leaves_no_result() {
    let (folder, runtime) = (tempfile::tempdir().unwrap(), two_cores());
    let (slide, out) = (folder.path().join("slide.tif"), folder.path().join("out"));
    SyntheticSlide::new(Dimensions::new(900, 600), 1).write(&slide).unwrap();
    let analysis = nuclei_with(|objects| {
        assert_ne!((objects.tile().core.x, objects.tile().core.y), (300, 300), "a bad tile");
        outline(objects)
    });
    let message = analysis.tile(300).run(&runtime, &slide, &out, |_| {}).unwrap_err().to_string();
    let expected = "slide.tif: in the tile at x = 300, y = 300: `outline` panicked on cpu";
    assert!(message.contains(expected) && message.contains("a bad tile"), "{message}");
    let left = std::fs::read_dir(out.join("slide")).unwrap();
    assert_eq!(Vec::from_iter(left.map(|entry| entry.unwrap().file_name())), [".hetra"]);
    assert!(nuclei_with(outline).run(&runtime, &slide, &out, |_| {}).is_ok());
}

fn read_labels(path: &Path) -> Vec<u32> {
    let mut reader =
        png::Decoder::new(BufReader::new(File::open(path).unwrap())).read_info().unwrap();
    let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
    reader.next_frame(&mut bytes).unwrap();
    bytes.as_chunks().0.iter().map(|&pair| u16::from_be_bytes(pair).into()).collect()
}

/// The aggregated Jaccard index of Kumar et al. (2017): each true object is paired with the found
/// one that overlaps it best, and whatever is left on either side counts against the union.
fn aggregated_jaccard(truth: &[u32], found: &[u32]) -> f64 {
    let (mut true_areas, mut found_areas) = (HashMap::<_, f64>::new(), HashMap::<_, f64>::new());
    let mut overlaps = HashMap::<_, HashMap<_, f64>>::new();
    for (&t, &f) in truth.iter().zip(found) {
        *true_areas.entry(t).or_default() += 1.0;
        *found_areas.entry(f).or_default() += 1.0;
        if t > 0 && f > 0 {
            *overlaps.entry(t).or_default().entry(f).or_default() += 1.0;
        }
    }
    true_areas.remove(&0);
    found_areas.remove(&0);
    let (mut shared, mut union, mut unpaired) = (0.0, 0.0, found_areas.clone());
    for (t, area) in true_areas {
        let pairs = overlaps.remove(&t).unwrap_or_default().into_iter();
        let pairs = pairs.map(|(f, overlap)| (f, overlap, area + found_areas[&f] - overlap));
        let best = pairs.max_by(|a, b| (a.1 / a.2).total_cmp(&(b.1 / b.2)).then(b.0.cmp(&a.0)));
        let (partner, overlap, joint) = best.unwrap_or((0, 0.0, area));
        unpaired.remove(&partner);
        (shared, union) = (shared + overlap, union + joint);
    }
    shared / (union + unpaired.values().sum::<f64>())
}

#[test]
fn the_aggregated_jaccard_index_of_a_worked_example() {
    let (truth, found) = ([1, 1, 1, 2, 2, 0, 0, 3], [7, 7, 8, 8, 8, 0, 9, 0]);
    assert_eq!(aggregated_jaccard(&truth, &found), (2.0 + 2.0) / (3.0 + 3.0 + 1.0 + 1.0));
}

#[test]
fn accuracy_on_monuseg() {
    let Some(data) = std::env::var_os("HETRA_TEST_DATA").map(PathBuf::from) else { return };
    let (out, runtime) = (tempfile::tempdir().unwrap(), two_cores());
    let score = |image: PathBuf| {
        let canvas = Arc::new(Mutex::new(Image::zeroed(Dimensions::new(1000, 1000))));
        let shared = canvas.clone();
        let analysis = nuclei_with(move |objects| {
            objects.paint(&mut shared.lock(), (0, 0), 1);
            outline(objects)
        });
        analysis.mpp(0.25).run(&runtime, &image, &out, |_| {}).unwrap();
        aggregated_jaccard(
            &read_labels(&image.with_extension("labels.png")),
            canvas.lock().pixels(),
        )
    };
    let [_, test] = ["train", "test"].map(|part| {
        let files = std::fs::read_dir(data.join("monuseg").join(part)).unwrap();
        let images = files
            .map(|file| file.unwrap().path())
            .filter(|path| path.extension().unwrap() == "tif");
        let scores: Vec<_> = images.map(score).collect();
        let mean = scores.iter().sum::<f64>() / scores.len() as f64;
        println!("mean AJI on {} {part} images: {mean:.3}", scores.len());
        mean
    });
    assert!(test >= 0.569, "{test}");
}
