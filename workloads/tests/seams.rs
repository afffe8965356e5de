//! Tiles of any size give exactly the rows of an untiled run.

use std::fs::File;
use std::io::BufWriter;
use std::path::{Path, PathBuf};

use hetra::{BoxError, Runtime};
use hetra_workloads::analysis::{Analysis, Outcome};
use hetra_workloads::image::{Dimensions, Image, Rgb};
use hetra_workloads::output::Format;
use hetra_workloads::recipe::Recipe;
use hetra_workloads::slide::Slide;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use tempfile::TempPath;

const NUCLEI: &str = include_str!("../pipelines/nuclei.toml");
const SIZE: Dimensions = Dimensions { width: 384, height: 320 };

/// The `nuclei` pipeline with a piece of its text replaced.
fn edited(from: &str, to: &str) -> Recipe {
    assert!(NUCLEI.contains(from), "{from}");
    Recipe::parse("edited", &NUCLEI.replace(from, to)).unwrap()
}

fn nuclei() -> Recipe {
    Recipe::built_in("nuclei").unwrap()
}

/// The pipeline without its background step, so that whatever is dark gets into the mask.
fn nuclei_of_any_mask() -> Recipe {
    let mut recipe = edited(r#"inputs = ["trimmed"]"#, r#"inputs = ["smoothed"]"#);
    for (name, value) in [("threshold", "40"), ("background_radius", "0 px")] {
        recipe.set(name, value).unwrap();
    }
    recipe
}

fn run(analysis: Analysis, slide: &Path) -> Result<(Outcome, String), BoxError> {
    let runtime = Runtime::builder().devices("cpu:2".parse().unwrap()).build().unwrap();
    let out = tempfile::tempdir().unwrap();
    let outcome = analysis.formats([Format::Csv]).run(&runtime, slide, &out, |_| {})?;
    let table = std::fs::read_to_string(outcome.folder.join("objects.csv")).unwrap();
    Ok((outcome, table))
}

/// Checks each size of tile against one that holds the whole slide, and counts the objects.
fn count_without_seams(recipe: Recipe, slide: &Path, mpp: f64, tiles: &[usize]) -> usize {
    let analysis = Analysis::new(recipe).mpp(mpp);
    let rows = |tile| {
        let (_, table) = run(analysis.clone().tile(tile), slide).unwrap();
        let without_id = |row: &str| row.split_once(',').unwrap().1.to_owned();
        let mut rows: Vec<_> = table.lines().skip(1).map(without_id).collect();
        rows.sort_unstable();
        rows
    };
    let untiled = rows(*Analysis::TILE_SIDES.end());
    for &tile in tiles {
        let tiled = rows(tile);
        assert_eq!(tiled.iter().zip(&untiled).find(|(a, b)| a != b), None, "tiles of {tile}");
        assert_eq!(tiled.len(), untiled.len(), "tiles of {tile}");
    }
    untiled.len()
}

fn save(image: &Image<Rgb>) -> TempPath {
    let path = tempfile::NamedTempFile::with_suffix(".png").unwrap().into_temp_path();
    let file = BufWriter::new(File::create(&path).unwrap());
    let mut encoder = png::Encoder::new(file, image.width() as u32, image.height() as u32);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_compression(png::Compression::Fastest);
    encoder.write_header().unwrap().write_image_data(image.pixels().as_flattened()).unwrap();
    path
}

/// A slide with the given optical density of haematoxylin at each pixel, on a pink ground.
fn stained(mut density: impl FnMut(f64, f64) -> f64) -> TempPath {
    save(&Image::from_fn(SIZE, |x, y| {
        let density = density(x as f64 + 0.5, y as f64 + 0.5);
        [(235.0, 0.65), (200.0, 0.70), (225.0, 0.29)]
            .map(|(ground, share)| (ground * 10f64.powf(-density * share)) as u8)
    }))
}

fn painted(mut is_dark: impl FnMut(f64, f64) -> bool) -> TempPath {
    stained(|x, y| if is_dark(x, y) { 0.8 } else { 0.0 })
}

/// The signed distance to the nearest multiple of `period`.
fn from_grid(at: f64, period: f64) -> f64 {
    at - (at / period).round() * period
}

fn is_well_inside(x: f64, y: f64) -> bool {
    (16.0..SIZE.width as f64 - 16.0).contains(&x) && (16.0..SIZE.height as f64 - 16.0).contains(&y)
}

#[test]
fn discs_on_seams_and_corners_are_found_once() {
    for shift in [-0.5, 0.0, 0.5] {
        let slide = painted(|x, y| {
            is_well_inside(x, y)
                && from_grid(x + shift, 32.0).hypot(from_grid(y + shift, 32.0)) < 7.0
        });
        assert_eq!(count_without_seams(nuclei(), &slide, 0.5, &[64]), 11 * 9);
    }
}

#[test]
fn a_diagonal_link_across_a_corner_holds() {
    // At each corner of the tiles, two squares that touch only there.
    let slide = painted(|x, y| {
        let (u, v) = (from_grid(x, 64.0), from_grid(y, 64.0));
        is_well_inside(x, y) && u * v > 0.0 && u.abs().max(v.abs()) < 5.0
    });
    let mut recipe = nuclei_of_any_mask();
    for (name, value) in [("smoothing", "0 px"), ("speck_radius", "0 px"), ("split_depth", "99 px")]
    {
        recipe.set(name, value).unwrap();
    }
    // Only the pair is large enough.
    recipe.set("min_area", "50 px").unwrap();
    assert_eq!(count_without_seams(recipe, &slide, 0.5, &[64]), 5 * 4);
}

#[test]
fn a_slide_sized_sheet_of_touching_nuclei_is_divided_into_them() {
    let slide = painted(|x, y| from_grid(x - 8.0, 16.0).hypot(from_grid(y - 8.0, 16.0)) < 8.3);
    let mut recipe = nuclei();
    // Else the gaps between the discs count as holes, and only their edges part them.
    recipe.set("largest_hole", "1 um").unwrap();
    assert_eq!(count_without_seams(recipe, &slide, 0.5, &[64, 100]), 24 * 20);
}

#[test]
fn a_blob_that_cannot_be_divided_is_no_nucleus_in_any_tile() {
    assert_eq!(count_without_seams(nuclei_of_any_mask(), &painted(|_, _| true), 1.0, &[64]), 0);
}

#[test]
fn long_chains_whose_links_barely_differ() {
    for seed in 0..3 {
        // Each band swells here and there, and is flat for longer than a halo in between.
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let beads: Vec<[f64; 2]> = (0..100)
            .map(|_| [random.random_range(0.0..384.0), random.random_range(3.0..7.0)])
            .collect();
        let slide = painted(|x, y| {
            let (along, across) = if seed == 1 { (y, x) } else { (x, y + seed as f64 * x / 2.0) };
            let (band, off) = ((across / 16.0).round() as usize % 20, from_grid(across, 16.0));
            let in_bead = |&[centre, radius]: &[f64; 2]| (along - centre).hypot(off) < radius;
            off.abs() < 3.0 || beads[5 * band..][..5].iter().any(in_bead)
        });
        assert!(count_without_seams(nuclei_of_any_mask(), &slide, 1.0, &[64, 90]) > 5);
    }
}

#[test]
fn noise_at_every_scale_with_any_radii() {
    let radii = ["smoothing", "background_radius", "largest_hole", "speck_radius", "max_radius"];
    for seed in 0..6 {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let cells = Image::from_fn(SIZE, |_, _| random.random_range(0.0..0.25f32));
        let slide = stained(|x, y| {
            let cell = |side| f64::from(cells.get(x as usize / side, y as usize / side));
            [2, 5, 11, 37].map(cell).iter().sum()
        });
        let mut recipe = if seed % 2 == 0 { nuclei() } else { nuclei_of_any_mask() };
        for (name, range) in radii.into_iter().zip([0..2, 3..14, 0..30, 0..3, 4..25]) {
            recipe.set(name, &format!("{} px", random.random_range::<u32, _>(range))).unwrap();
        }
        assert!(count_without_seams(recipe, &slide, 1.0, &[64, 150]) > 10, "seed {seed}");
    }
}

#[test]
fn the_halo_follows_the_radii_and_must_be_stated_for_an_unbounded_step() {
    let slide = save(&Image::zeroed(Dimensions::new(8, 8)));
    let halo = |recipe| run(Analysis::new(recipe).mpp(0.5), &slide).map(|run| run.0.record.halo);
    let mut wider = nuclei();
    wider.set("background_radius", "12 um").unwrap();
    assert_eq!(halo(wider).unwrap(), halo(nuclei()).unwrap() + 20);

    let unbounded = NUCLEI.replace(r#", largest = "$largest_hole""#, "");
    let refusal = halo(Recipe::parse("mine", &unbounded).unwrap()).unwrap_err().to_string();
    assert!(refusal.contains("step `filled`: it has no bounded reach"), "{refusal}");
    let stated = unbounded.replace("[tiles]\n", "[tiles]\nhalo = \"300 px\"\n");
    assert_eq!(halo(Recipe::parse("mine", &stated).unwrap()).unwrap(), 300);
}

fn public_data() -> Option<PathBuf> {
    std::env::var_os("HETRA_TEST_DATA").map(PathBuf::from)
}

#[test]
fn a_real_slide() {
    let Some(data) = public_data() else { return };
    let slide = data.join("slides/CMU-1-Small-Region.svs");
    let count = count_without_seams(nuclei(), &slide, 0.499, &[768, 2048]);
    assert!((2500..3500).contains(&count), "{count}");
}

#[test]
fn a_dense_mosaic() {
    let Some(data) = public_data() else { return };
    let files = std::fs::read_dir(data.join("monuseg/train")).unwrap();
    let mut paths: Vec<_> = files.map(|file| file.unwrap().path()).collect();
    paths.retain(|path| path.extension().unwrap() == "tif");
    paths.sort();
    let read = |path| Slide::open(path).unwrap().read(Dimensions::new(750, 1000).into()).unwrap();
    let parts: Vec<_> = paths.iter().map(read).collect();
    let mosaic = Image::from_fn(Dimensions::new(4500, 1000), |x, y| parts[x / 750].get(x % 750, y));
    assert!(count_without_seams(nuclei(), &save(&mosaic), 0.25, &[768, 1531, 4096]) > 1500);
}
