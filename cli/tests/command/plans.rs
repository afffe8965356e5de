//! The passes, `hetra plan`, `hetra ops` and the example pipelines.

use serde_json::Value;

use crate::{Desk, Results};

impl Desk {
    fn plan(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.succeed(&format!("hetra plan {arguments} --json"))).unwrap()
    }

    /// Paints an image for an example pipeline, and returns the flags that run that.
    fn example(&self, name: &str) -> String {
        self.succeed(&format!(
            "$HETRA_TEST_PYTHON $REPOSITORY/cli/tests/command/examples.py {name}"
        ));
        format!("--mpp 0.5 --tile 128 --pipeline $REPOSITORY/workloads/examples/{name}.toml")
    }
}

fn tile_steps(results: &Results) -> usize {
    let stages = results.record["stages"].as_array().unwrap();
    stages.iter().find(|stage| stage["name"] == "tiles").unwrap()["steps"].as_array().unwrap().len()
}

#[test]
fn a_run_follows_its_plan_and_gives_the_same_table_without_the_passes() {
    let desk = Desk::with_slide(1100, 600);
    let written = desk.analyse("--tile 256 --devices cpu:1 --no-fuse");
    assert!(written.column("id").len() > 100);
    for devices in ["cpu:1", "opencl:0"] {
        let flags = format!("--tile 256 --devices {devices}");
        let (tuned, plan) = (desk.analyse(&flags), desk.plan(&format!("nuclei {flags}")));
        assert!(tuned.table == written.table);
        assert_eq!(tuned.record["fingerprint"], written.record["fingerprint"]);
        assert_eq!(plan["halo"], tuned.record["halo"]);
        assert_eq!(plan["before"]["tasks"], tile_steps(&written));
        assert_eq!(plan["after"]["tasks"], tile_steps(&tuned));
        for figure in ["tasks", "bytes_moved"] {
            assert!(plan["after"][figure].as_u64() < plan["before"][figure].as_u64(), "{figure}");
        }
    }
}

#[test]
fn a_plan_counts_each_byte_that_is_read_or_written_and_finds_repeats() {
    let desk = Desk::new();
    let file = r#"format = 1
        parameters.share = 3
        assemble.blocks = "block"
        [tiles.steps]
        a = { op = "read_grey", inputs = ["tile"] }
        b = { op = "formula", inputs = ["a"], formula = "a[2,0] / $share" }
        "<b>" = { op = "formula", inputs = ["a"], formula = "a[2,0] / $share" }
        c = { op = "subtract", inputs = ["b", "<b>"] }
        idle = { op = "gradient", inputs = ["c"] }
        mask = { op = "threshold", inputs = ["c"], level = 9 }
        labels = { op = "label", inputs = ["mask"] }
        found = { op = "objects", inputs = ["labels", "tile"], min_area = "9 px", max_radius = "29 px" }
        outlines = { op = "outline", inputs = ["found"] }
        block = { op = "write", inputs = ["found", "outlines"] }"#;
    std::fs::write(desk.path("mine.toml"), file).unwrap();
    let plan = desk.plan("mine.toml --tile 64 --devices cpu:1 --picture plan.svg");
    assert_eq!((&plan["halo"], &plan["unused"][0]), (&32.into(), &"idle".into()));
    assert_eq!(plan["after"]["steps"][1]["name"], "b+c+mask");
    assert_eq!(plan["after"]["steps"][1]["type"], "mask");
    // Three planes are no longer written or read, and `a` is read once less.
    let moved = |when: &str| plan[when]["bytes_moved"].as_u64().unwrap();
    assert_eq!(moved("before") - moved("after"), 7 * 128 * 128);

    let picture = std::fs::read_to_string(desk.path("plan.svg")).unwrap();
    assert!(picture.contains("&lt;b&gt;") && !picture.contains("<b>"));
    assert!(desk.succeed("hetra plan mine.toml").contains("remove repeated: applied at `<b>`"));
    assert_eq!(desk.shell("hetra plan mine.toml --picture mine.toml").status.code(), Some(2));
}

#[test]
fn operations_are_listed_with_their_settings() {
    let desk = Desk::new();
    let text = desk.succeed("hetra ops smooth");
    assert!(text.contains("smooth(plane) -> plane") && text.contains(r#"sigma = "0.5 um""#));
    let all: Vec<Value> = serde_json::from_str(&desk.succeed("hetra ops --json")).unwrap();
    assert!(all.iter().any(|it| it["settings"]["white"]["optional"] == true));
    assert_eq!(desk.shell("hetra ops smoth").status.code(), Some(2));
}

/// Checks that the rows are the disks that were painted at these `x`.
fn assert_disks(results: &Results, expected: &[f64]) {
    let mut found = results.column("x_px");
    found.sort_by(f64::total_cmp);
    assert_eq!(found.len(), expected.len(), "{found:?}");
    assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 0.6), "{found:?}");
    let areas = results.column("area_px");
    assert!(areas.iter().all(|area| (area / 380.0 - 1.0).abs() < 0.1), "{areas:?}");
}

const DISKS: [f64; 6] = [40.0, 125.0, 200.0, 260.0, 330.0, 349.0];

#[test]
fn the_dab_example_finds_the_brown_nuclei_and_their_density() {
    let desk = Desk::new();
    let flags = desk.example("dab");
    let positive = desk.analyse(&flags);
    assert_disks(&positive, &[DISKS[1], DISKS[4], DISKS[5]]);
    assert!(positive.column("dab_median_od").iter().all(|density| (density - 0.6).abs() < 0.02));
    let all = desk.analyse(&format!("{flags} --set nuclei=all"));
    assert_disks(&all, &DISKS);
    assert_eq!(all.column("dab_mean_od").iter().filter(|&&density| density < 0.02).count(), 3);
}

#[test]
fn the_fluorescence_example_sees_past_the_background_and_hot_pixels() {
    let desk = Desk::new();
    let results = desk.analyse(&desk.example("fluorescence"));
    assert_disks(&results, &DISKS);
    let (levels, painted) = (results.column("net_median_level"), 1000.0 * 255.0 / 4095.0);
    assert!(levels.iter().all(|level| (level - painted).abs() < 5.0), "{levels:?}");
}
