//! The full feature set, given labels, the second pipeline and grey images.

use hetra_workloads::analysis::Analysis;

use crate::{Desk, Results, desk_with_public};

impl Desk {
    /// Runs a function of `pipelines.py`.
    fn python(&self, function: &str) {
        self.succeed(&format!(
            "$HETRA_TEST_PYTHON $REPOSITORY/cli/tests/command/pipelines.py {function}"
        ));
    }

    /// What a run on `slide.tif` that must end with this status and no table says.
    fn refusal_of(&self, flags: &str, status: i32) -> String {
        let output = self.shell(&format!("hetra run slide.tif --out refused --format csv {flags}"));
        assert_eq!(output.status.code(), Some(status), "{flags}");
        assert!(!self.path("refused/slide/objects.csv").exists());
        String::from_utf8(output.stderr).unwrap()
    }
}

/// The rows in sorted order, without their ids.
fn rows(results: &Results) -> Vec<&str> {
    let lines = str::from_utf8(&results.table).unwrap().lines();
    let mut rows = Vec::from_iter(lines.map(|row| row.split_once(',').unwrap().1));
    rows.sort_unstable();
    rows
}

#[test]
fn all_features_depend_on_neither_the_tiling_nor_the_device() {
    let desk = Desk::with_slide(500, 400);
    for pipeline in ["nuclei", "teodoro"] {
        let flags = format!("--pipeline {pipeline} --set features=all");
        let whole = desk.analyse(&format!("{flags} --devices cpu:1"));
        assert!(whole.column("texture_contrast").len() > 50);
        let mean = |name| whole.column(name).iter().sum::<f64>();
        assert!(mean("cytoplasm_haematoxylin_mean_od") < 0.7 * mean("haematoxylin_mean_od"));
        let on_device = desk.analyse(&format!("{flags} --devices opencl:0"));
        assert!(on_device.table == whole.table);
        assert!(on_device.operations_on("opencl:0").contains(&"ring_statistics"));
        if pipeline == "nuclei" {
            assert!(rows(&desk.analyse(&format!("{flags} --tile 190"))) == rows(&whole));
        }
    }
    assert!(desk.refusal_of("--set features=al", 2).contains("basic, all"));
}

#[test]
fn given_objects_are_measured_once_and_whole() {
    let desk = Desk::with_slide(700, 300);
    desk.python("write_labels");
    let tiled = desk.analyse("--labels labels.tif --set features=all --tile 128");
    desk.python("check_table labels.tif");
    assert!(tiled.record["tasks"]["prepare"].is_null());
    let whole = desk.analyse("--labels labels.tif --set features=all");
    assert!(rows(&tiled) == rows(&whole));
    let part = desk.analyse("--labels labels.tif --set features=all --tile 64 --region 0,0,200,99");
    assert!(rows(&part).len() > 5 && rows(&part).iter().all(|row| rows(&whole).contains(row)));
}

#[test]
fn our_own_labels_give_back_the_same_rows() {
    let desk = Desk::with_slide(300, 200);
    let found = desk.analyse("--format labels --tile 128");
    desk.succeed("mv out/slide/labels.ome.tif .");
    let given = desk.analyse("--labels labels.ome.tif --tile 128");
    assert!(found.column("id").len() > 5);
    assert_eq!(given.column("label"), found.column("id"));
    let cells = |results: &Results| {
        let lines = str::from_utf8(&results.table).unwrap().lines();
        Vec::from_iter(lines.map(|line| Vec::from_iter(line.split(',').map(str::to_owned))))
    };
    let mut given = cells(&given);
    let label = given[0].iter().position(|name| name == "label").unwrap();
    given.iter_mut().for_each(|row| drop(row.remove(label)));
    assert_eq!(given, cells(&found));
}

#[test]
fn the_built_in_pipelines_run_at_the_least_and_greatest_pixel_size() {
    let desk = Desk::with_slide(64, 64);
    for pipeline in ["nuclei", "teodoro"] {
        for mpp in <[f64; 2]>::from(Analysis::PIXEL_SIZES.into_inner()) {
            let flags = format!("--pipeline {pipeline} --set features=all --mpp {mpp}");
            assert_eq!(desk.analyse(&flags).record["mpp"], mpp);
        }
    }
}

#[test]
fn changed_labels_never_reuse_earlier_work() {
    let desk = Desk::with_slide(700, 300);
    desk.python("write_labels");
    let before = desk.analyse("--labels labels.tif");
    desk.succeed("cp one.png labels.tif");
    let after = desk.analyse("--labels labels.tif");
    assert_eq!(after.column("label"), [7.0]);
    assert_ne!(before.record["fingerprint"], after.record["fingerprint"]);
}

#[test]
fn labels_that_would_give_a_wrong_row_are_refused() {
    let desk = Desk::with_slide(120, 2100);
    desk.python("write_bad_labels");
    for (name, words) in [
        ("small.png", "the labels are 120 x 2099 pixels, and slide.tif is 120 x 2100"),
        ("near.png", "label 5 is used at x = 10, y = 10 and again at x = 10, y = 70"),
        ("far.png", "label 5, near x = 10, y = 2090, spans more than 1024 pixels"),
        ("long.png", "spans more than 1024 pixels"),
        ("slide.tif", "need one channel"),
        ("absent.png", "No such file"),
    ] {
        let message = desk.refusal_of(&format!("--labels {name} --tile 500"), 1);
        assert!(message.contains(&format!("{name}: ")) && message.contains(words), "{message}");
    }
    // The label reaches into this region, and its centroid lies outside.
    assert!(desk.refusal_of("--labels near.png --region 0,0,50,12", 1).contains("label 5 is used"));
    assert_eq!(desk.analyse("--labels near.png --set label_gap=30um").column("area_px"), [10.0]);
    assert!(desk.refusal_of("--labels near.png far.png", 2).contains("one input"));
}

#[test]
fn annotated_nuclei_are_measured_as_in_scikit_image() {
    let image = "../monuseg/test/TCGA-2Z-A9J9-01A-01-TS1";
    let Some(desk) = desk_with_public(&format!("{image}.tif")) else { return };
    let labels = format!("$HETRA_TEST_DATA/slides/{image}.labels.png");
    desk.analyse(&format!("--labels {labels} --mpp 0.25 --tile 600"));
    desk.python(&format!("check_table {labels}"));
}

#[test]
fn the_manual_s_pipeline_reads_16_bits_by_a_stated_rule() {
    let desk = Desk::new();
    desk.python("write_grey");
    let manual = include_str!("../../../docs/pipelines.md");
    let file = manual.split_once("```toml").unwrap().1.split_once("```").unwrap().0;
    std::fs::write(desk.path("grey.toml"), file).unwrap();
    let flags = "--mpp 0.5 --pipeline grey.toml";
    assert_eq!(desk.analyse(flags).column("dapi_median_level"), [128.0; 6]);
    let brighter = desk.analyse(&format!("{flags} --set white=2570 --set texture=yes"));
    assert_eq!(brighter.column("dapi_median_level"), [204.0; 6]);
    assert_eq!(brighter.column("grain_contrast").len(), 6);

    assert!(desk.refusal_of("--mpp 0.5", 1).contains("the image is grey"));
    assert!(desk.refusal_of(&format!("{flags} --set white=65536"), 1).contains("at most 65535"));
    std::fs::write(desk.path("grey.toml"), file.replace(r#", white = "$white""#, "")).unwrap();
    assert!(desk.refusal_of(flags, 1).contains("16 bits, so `white` must say"));
}

#[test]
fn teodoro_equals_a_plain_version_up_to_the_watershed() {
    let desks = [Some(Desk::with_slide(400, 300)), desk_with_public("variants/crop.png")];
    for desk in desks.into_iter().flatten() {
        desk.python("write_clumps");
        let labels = r#"labels = { op = "label", inputs = ["clumps"] }"#;
        let edits = format!(r#"-e 's/^labels = .*/{labels}/' -e 's/, max_area = "[^"]*"//'"#);
        desk.succeed(&format!(
            "sed {edits} -e '/^reconstruction = \"/s/bounded/full/' $REPOSITORY/workloads/pipelines/teodoro.toml >mine.toml"
        ));
        let flags = "--mpp 0.5 --pipeline mine.toml --out out --format csv";
        desk.succeed(&format!("rm slide.tif; mv slide.png slide.tif; hetra run slide.tif {flags}"));
        desk.python("check_table clumps.tif");
    }
}
