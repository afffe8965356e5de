//! Real files, regions, glass and extreme shapes.

use std::ops::Range;

use crate::{Desk, Results, desk_with_public};

const PYTHON: &str = "\"$HETRA_TEST_PYTHON\"";

fn centroids(results: &Results) -> Vec<(f64, f64)> {
    results.column("x_px").into_iter().zip(results.column("y_px")).collect()
}

fn count_in(results: &Results, xs: Range<f64>, ys: Range<f64>) -> usize {
    centroids(results).iter().filter(|(x, y)| xs.contains(x) && ys.contains(y)).count()
}

fn analyse_variant(name: &str) -> Option<Results> {
    Some(desk_with_public(&format!("variants/{name}"))?.analyse("--mpp 0.499"))
}

#[test]
fn one_crop_saved_in_several_ways_gives_its_nuclei() {
    let Some(truth) = analyse_variant("crop.png") else { return };
    assert!(analyse_variant("rgb16-deflate.tif").unwrap().table == truth.table);

    let truth = centroids(&truth);
    for (name, flags) in [
        ("vips-pyramid-ycbcr420.tif", ""),
        ("subifd-pyramid.ome.tif", ""),
        ("bogus-72dpi.tif", "--mpp 0.499"),
    ] {
        let results = desk_with_public(&format!("variants/{name}")).unwrap().analyse(flags);
        assert!((results.record["mpp"].as_f64().unwrap() - 0.499).abs() < 1e-3, "{name}");
        let found = centroids(&results);
        let is_found = |a: &&(f64, f64)| found.iter().any(|b| (a.0 - b.0).hypot(a.1 - b.1) < 3.0);
        let (matched, most) = (truth.iter().filter(is_found).count(), truth.len().max(found.len()));
        assert!(matched > 100 && matched * 4 > most * 3, "{name}: {matched} of {most}");
    }
}

#[test]
fn transparent_and_absent_parts_are_glass() {
    let Some(whole) = analyse_variant("crop.png") else { return };
    for (name, xs, ys) in [
        ("rgba-transparent-right-lzw.tif", 700.0..1000.0, 0.0..760.0),
        ("sparse-tiles-1-and-6-missing.tif", 256.0..512.0, 0.0..256.0),
        ("sparse-tiles-1-and-6-missing.tif", 512.0..768.0, 256.0..512.0),
    ] {
        let results = analyse_variant(name).unwrap();
        assert!(count_in(&whole, xs.clone(), ys.clone()) > 0);
        assert_eq!(count_in(&results, xs, ys), 0, "{name}");
        assert!(centroids(&results).len() * 2 > centroids(&whole).len(), "{name}");
    }
}

#[test]
fn a_jpeg_2000_slide_runs_once_it_is_given_a_pixel_size() {
    let Some(desk) = desk_with_public("tcga-cr-7395-01a-01-ts1.svs") else { return };
    let flags = "--mpp 0.5 --tile 512 --region 2560,512,512,512 --set threshold=20";
    assert!(desk.analyse(flags).record["objects"].as_u64() > Some(20));
}

#[test]
fn real_glass_is_skipped_and_no_nucleus_with_it() {
    let Some(desk) = desk_with_public("CMU-1-Small-Region.svs") else { return };
    let flags = "--tile 256 --region 1536,0,684,2967";
    let skipping = desk.analyse(flags);
    assert!(
        skipping.record["glass_tiles"].as_u64() >= Some(5),
        "{}",
        skipping.record["glass_tiles"]
    );
    desk.succeed("sed '/^glass =/d' $REPOSITORY/workloads/pipelines/nuclei.toml >all.toml");
    assert!(desk.analyse(&format!("{flags} --pipeline all.toml")).table == skipping.table);
}

/// A desk whose `slide.tif` has a pyramid, and whose `flat.tif` is the same without.
fn desk_with_glass(kind: &str) -> Desk {
    let desk = Desk::new();
    let script = "$REPOSITORY/cli/tests/command/glass.py";
    desk.succeed(&format!("{PYTHON} {script} {kind} && mv pyramid.tif slide.tif"));
    desk
}

#[test]
fn the_pyramid_spares_glass_from_being_read_and_loses_no_faint_nucleus() {
    let desk = desk_with_glass("faint");
    let flags = "--tile 256 --set threshold=20";
    let found = desk.analyse(flags);
    assert_eq!(found.record["objects"], 4);
    assert!(found.record["glass_tiles"].as_u64() > Some(20));

    // A black bar in the full image alone would show if that tile of glass were read.
    let draw_bar = "import tifffile; \
        start = tifffile.TiffFile('slide.tif').pages[0].dataoffsets[7]; \
        file = open('slide.tif', 'r+b'); file.seek(start + 90000); file.write(bytes(8 * 768))";
    desk.succeed(&format!("{PYTHON} -c \"{draw_bar}\""));
    assert_eq!(desk.analyse(flags).record["glass_tiles"], found.record["glass_tiles"]);

    desk.succeed("mv flat.tif slide.tif");
    let flat = desk.analyse(flags);
    assert!(flat.table == found.table);
    assert!(flat.record["glass_tiles"].as_u64() > Some(20));
}

#[test]
fn the_pyramid_leads_the_sample_to_a_tiny_biopsy() {
    let desk = desk_with_glass("biopsy");
    // With two samples, the biopsy is as hard to hit by chance as on a slide 32 times the size.
    desk.succeed(
        "sed 's/^samples = .*/samples = 2/' $REPOSITORY/workloads/pipelines/nuclei.toml >two.toml",
    );
    let threshold = |flags: &str| {
        let record = desk.analyse(&format!("--tile 64 --region 0,0,1,1 {flags}")).record;
        record["parameters"]["threshold"].as_u64().unwrap()
    };
    let guided = threshold("--pipeline two.toml");
    desk.succeed("mv flat.tif slide.tif");
    let (by_chance, from_every_pixel) = (threshold("--pipeline two.toml"), threshold(""));
    assert!(guided == from_every_pixel && guided > by_chance, "{guided} {by_chance}");
}

#[test]
fn a_region_gives_the_whole_slides_rows_whose_centroids_lie_in_it() {
    let desk = Desk::with_slide(900, 700);
    let rows = |results: &Results| -> Vec<String> {
        let text = str::from_utf8(&results.table).unwrap();
        text.lines().skip(1).map(|row| row.split_once(',').unwrap().1.to_owned()).collect()
    };
    let whole = desk.analyse("--tile 300");
    for [x, y, width, height] in [[250, 130, 333, 301], [601, 0, 9000, 77], [3, 3, 1, 1]] {
        let part = desk.analyse(&format!("--tile 300 --region {x},{y},{width},{height}"));
        let is_inside = |(at_x, at_y): (f64, f64)| {
            (x..x + width).contains(&(at_x as usize)) && (y..y + height).contains(&(at_y as usize))
        };
        let expected = rows(&whole).into_iter().zip(centroids(&whole));
        let expected = expected.filter_map(|(row, at)| is_inside(at).then_some(row));
        assert_eq!(rows(&part), Vec::from_iter(expected));
        assert_eq!(rows(&part).is_empty(), width == 1);
    }
}

#[test]
fn white_black_and_single_pixel_images_give_an_empty_table() {
    let desk = Desk::new();
    let draw = "import cv2, numpy; [cv2.imwrite(f'{name}.png', numpy.full((side, side, 3), value, 'u1')) \
        for name, side, value in [('white', 300, 255), ('black', 300, 0), ('dot', 1, 90)]]";
    desk.succeed(&format!("{PYTHON} -c \"{draw}\""));
    desk.succeed(
        "hetra run white.png black.png dot.png --out out --format csv --mpp 0.5 --tile 128",
    );
    for name in ["out/white", "out/black", "out/dot"] {
        let results = desk.results(name);
        assert!(results.table.starts_with(b"id,x_px,y_px,area_px,"));
        assert!(results.column("id").is_empty());
    }
}

#[test]
fn memory_stays_within_the_limit_and_does_not_grow_with_width() {
    let peak_mib = |width| {
        let desk = Desk::with_slide(width, 64);
        let measure = "import resource, subprocess, sys; \
            subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); \
            print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024)";
        let run = "hetra run slide.tif --out out --devices cpu:2 --tile 512 --memory 128MiB";
        desk.succeed(&format!("{PYTHON} -c '{measure}' {run}")).trim().parse::<u64>().unwrap()
    };
    // The first is wide enough to fill the cache of decoded pixels.
    let (narrow, wide) = (peak_mib(70_000), peak_mib(200_000));
    assert!(wide <= 128 && wide <= narrow + 12, "{narrow} MiB and then {wide} MiB");
}
