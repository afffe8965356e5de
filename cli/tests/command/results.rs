//! What a run finds and writes.

use hetra_workloads::image::Dimensions;
use hetra_workloads::synthetic::SyntheticSlide;
use serde_json::Value;

use crate::{Desk, desk_with_public};

#[test]
fn nuclei_are_found_once_each_where_they_were_drawn() {
    let found = Desk::with_slide(1500, 1100).analyse("--tile 300");
    assert!(found.table.starts_with(b"id,x_px,y_px,area_px,"));
    let ids = found.column("id");
    assert!(ids.iter().zip(1..).all(|(&id, expected)| id == f64::from(expected)));
    assert_eq!(found.record["objects"], ids.len());

    let centres: Vec<_> = found.column("x_px").into_iter().zip(found.column("y_px")).collect();
    let truth: Vec<_> = SyntheticSlide::new(Dimensions::new(1500, 1100), 1).nuclei().collect();
    let hits = truth.iter().map(|drawn| {
        centres.iter().filter(|(x, y)| (x - drawn.x).hypot(y - drawn.y) < 2.0).count()
    });
    assert!(hits.clone().all(|count| count <= 1), "a nucleus was reported twice");
    let matched = hits.sum::<usize>() as f64;
    assert!(matched > 0.93 * truth.len().max(centres.len()) as f64, "{matched} of {}", truth.len());
}

#[test]
fn tiling_changes_only_the_order_of_rows() {
    let desk = Desk::with_slide(1500, 1100);
    let rows = |tile: usize| {
        let table = String::from_utf8(desk.analyse(&format!("--tile {tile}")).table).unwrap();
        let mut rows: Vec<_> =
            table.lines().map(|row| row.split_once(',').unwrap().1.to_owned()).collect();
        rows.sort();
        rows
    };
    assert!(rows(333) == rows(2048));
}

#[test]
fn a_real_slide_gives_about_three_thousand_nuclei_within_512_mib() {
    let Some(desk) = desk_with_public("CMU-1-Small-Region.svs") else { return };
    let record = desk.analyse("--memory 512MiB").record;
    assert!((2500..3800).contains(&record["objects"].as_u64().unwrap()), "{}", record["objects"]);
    assert_eq!(record["mpp"], 0.499);
}

#[test]
fn the_default_tile_fits_in_512_mib_at_any_usual_pixel_size() {
    let desk = Desk::with_slide(5000, 5000);
    for mpp in [0.1, 0.5, 1.0] {
        desk.analyse(&format!("--memory 512MiB --mpp {mpp}"));
    }
}

#[test]
fn a_slide_without_nuclei_gives_the_same_columns_and_no_rows() {
    let full = Desk::with_slide(300, 300).analyse("").table;
    for (desk, flags) in [
        (Desk::with_slide(1, 1), ""),
        (Desk::with_slide(300, 300), "--tile 64 --set threshold=255"),
    ] {
        let empty = desk.analyse(flags);
        assert_eq!(empty.table, full.split_inclusive(|&byte| byte == b'\n').next().unwrap());
        assert_eq!(empty.record["objects"], 0);
    }
}

#[test]
fn settings_and_pipeline_files_change_the_result() {
    let desk = Desk::with_slide(600, 600);
    let large = desk.analyse("--set min_area=40um2");
    assert!(large.column("area_px").iter().all(|&area| area >= 160.0));
    assert!(desk.analyse("").column("area_px").iter().any(|&area| area < 160.0));

    desk.succeed("sed 's/^min_area = .*/min_area = \"160 px\"/' $REPOSITORY/workloads/pipelines/nuclei.toml >mine.toml");
    assert!(desk.analyse("--pipeline mine.toml").table == large.table);
}

#[test]
fn inputs_with_one_stem_never_share_a_folder() {
    let desk = Desk::with_slide(300, 300);
    desk.succeed("mkdir other && cp slide.tif other/ && cp slide.tif slide.svs");
    for inputs in ["slide.tif other/slide.tif", "slide.svs", "./other/slide.tif"] {
        desk.succeed(&format!("hetra run {inputs} --out out --format csv"));
    }
    assert_eq!(desk.succeed("ls out"), "slide\nslide-2\nslide-3\n");
    assert!(
        desk.results("out/slide-2").record["input"].as_str().unwrap().ends_with("other/slide.tif")
    );
}

#[test]
fn json_is_the_only_output_and_a_trace_has_a_lane_for_each_worker_and_link() {
    let desk = Desk::with_slide(300, 300);
    let flags = "--format csv --json --trace out/trace.json --policy fcfs --devices cpu:1,opencl:0";
    let printed = desk.succeed(&format!("hetra run slide.tif --out out {flags}"));
    let record = desk.results("out/slide").record;
    assert_eq!(serde_json::from_str::<Value>(&printed).unwrap()[0], record);

    let trace: Value = serde_json::from_str(&desk.succeed("cat out/trace.json")).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    let lanes: Vec<_> = events.iter().filter_map(|event| event["args"]["name"].as_str()).collect();
    assert_eq!(
        lanes,
        ["cpu worker 0", "opencl:0 worker 0", "opencl:0 upload", "opencl:0 download"]
    );
    let reads = events.iter().filter(|event| event["name"] == "read").count();
    assert_eq!(record["tasks"]["read"]["cpu"], reads);
}

#[test]
fn the_demo_and_the_device_list_need_no_arguments() {
    let desk = Desk::new();
    assert!(desk.succeed("hetra demo").contains("were found"));
    assert!(desk.succeed("hetra devices").contains("opencl:1"));
    let listing: Value = serde_json::from_str(&desk.succeed("hetra devices --json")).unwrap();
    assert_eq!(listing["devices"][0]["device"], "cpu");
}
