//! `hetra calibrate` and `hetra profile`.

use serde_json::Value;

use crate::Desk;

const SMALL: &str = "--devices cpu:1,opencl:0 --memory 256MiB --device-memory 64MiB";

#[test]
fn a_calibration_is_printed_and_describes_the_machine_to_the_simulator() {
    let desk = Desk::new();
    let rows: Value = serde_json::from_str(
        &desk.succeed("hetra calibrate --devices cpu:2 --json --platform p.toml"),
    )
    .unwrap();
    let [cpu] = &rows.as_array().unwrap()[..] else { panic!("{rows}") };
    assert_eq!(cpu["device"], "cpu");
    assert!(["copy_bytes_per_s", "peak_flops"].iter().all(|key| cpu[key].as_f64() > Some(0.0)));
    assert!(
        desk.succeed("hetra sim --workload layered --platform p.toml --seeds 1")
            .contains("(2 cpu)")
    );
    assert_eq!(desk.shell("hetra calibrate --devices opencl:99").status.code(), Some(1));
}

#[test]
fn a_profile_times_each_device_and_leaves_only_its_page() {
    let desk = Desk::with_slide(600, 400);
    let line = format!(
        "mkdir tmp; TMPDIR=$PWD/tmp hetra profile slide.tif --tile 256 --json {SMALL} && rmdir tmp"
    );
    let profile: Value = serde_json::from_str(&desk.succeed(&line)).unwrap();
    let operations = profile["operations"].as_array().unwrap();
    let watershed =
        operations.iter().find(|it| it["operation"].as_str().unwrap().contains("watershed"));
    assert!(watershed.unwrap()["devices"][1]["speedup"].as_f64() > Some(0.0), "{profile}");
    let resources = profile["scaling"].as_array().unwrap().iter().map(|it| &it["resource"]);
    assert!(resources.eq(["cores", "accelerators", "nodes"]));
    let page = std::fs::read_to_string(desk.path("slide.profile.html")).unwrap();
    assert!(page.contains("Simulated scaling") && !page.contains("NaN"));
}

#[test]
fn a_missing_input_is_refused_and_no_flag_replaces_a_file_of_another_kind() {
    let desk = Desk::with_slide(64, 64);
    let missing = desk.shell("hetra profile none.tif");
    assert_eq!(missing.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&missing.stderr).contains("none.tif"));
    std::fs::write(desk.path("mine.toml"), "version = 1").unwrap();
    for flags in [
        "profile slide.tif --report slide.tif",
        "profile slide.tif --report mine.toml",
        "profile slide.tif --report new.html --trace new.html",
        "calibrate --platform mine.toml",
    ] {
        assert_eq!(desk.shell(&format!("hetra {flags}")).status.code(), Some(2), "{flags}");
    }
    assert_eq!(std::fs::read_to_string(desk.path("mine.toml")).unwrap(), "version = 1");
}
