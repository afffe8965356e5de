//! The passes, `hetra plan`, `hetra ops` and the example pipelines.

use serde_json::Value;

use crate::{Desk, Results};

impl Desk {
    fn plan(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.succeed(&format!("hetra plan {arguments} --json"))).unwrap()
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
    }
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
