//! A program that serves operations of its own.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use hetra::{Operation, Runtime};
use hetra_cluster::{Access, Cluster, JobId, JobState, Node, State};
use hetra_workloads::analysis::{Analysis, Batch};
use hetra_workloads::catalog::{Catalog, Reach};
use hetra_workloads::features::{Objects, outline};
use hetra_workloads::image::Dimensions;
use hetra_workloads::output::Format;
use hetra_workloads::recipe::Recipe;
use hetra_workloads::synthetic::SyntheticSlide;

use crate::{BIG, Site};

/// Has `trace`, which is `outline` but fails on one tile of any slide that is 500 pixels wide.
fn catalog(version: &str, failures: &Arc<AtomicUsize>) -> Catalog {
    let (mut catalog, failures) = (Catalog::default(), failures.clone());
    let trace = Operation::fallible("trace", move |objects: &Objects| {
        let tile = objects.tile();
        if (tile.slide.width, tile.core.x, tile.core.y) == (500, 128, 256) {
            failures.fetch_add(1, Ordering::Relaxed);
            return Err("a bad tile");
        }
        Ok(outline(objects))
    });
    catalog.register("trace", move |_, context| {
        context.set_reach(Reach::Pixels(0));
        Ok(trace.clone())
    });
    catalog.set_version("trace", version);
    catalog
}

fn submit(site: &Site, cluster: &Cluster, catalog: Catalog, out: &str) -> JobId {
    let text = include_str!("../../../workloads/pipelines/nuclei.toml");
    let recipe =
        Recipe::parse("mine", &text.replace(r#"op = "outline""#, r#"op = "trace""#)).unwrap();
    let analysis = Analysis::new(recipe).catalog(catalog).tile(128).formats([Format::Csv]);
    let batch = Batch::new([site.path("bad.tif"), site.path("big.tif")], site.path(out));
    cluster.submit(&analysis, &batch).unwrap()
}

#[test]
fn a_node_takes_only_jobs_whose_results_it_would_match_and_gives_up_on_a_bad_block() {
    let (site, failures) = (Site::new(), Arc::default());
    let slide = SyntheticSlide::new(Dimensions::new(500, 500), 1);
    SyntheticSlide { dense: true, ..slide }.write(site.path("bad.tif")).unwrap();
    let connect = || Cluster::connect(&Access::new(&site.url()).unwrap()).unwrap();
    let node = Node::new([site.path("")]).unwrap().catalog(catalog("2", &failures)).name("mine");
    let (node, own, cluster) = (Arc::new(node.lease(*Node::LEASES.start())), connect(), connect());
    let served = node.clone();
    let server = std::thread::spawn(move || {
        served.serve(&own, &Runtime::builder().devices("cpu:1".parse().unwrap()).build().unwrap())
    });
    // Another program's job, of built-in operations.
    site.succeed(&format!("hetra submit {BIG} --region 0,0,400,400 --out plain --wait"));

    let _plain = site.node("plain");
    let outdated = submit(&site, &cluster, catalog("1", &failures), "outdated");
    let (current, mut states) =
        (submit(&site, &cluster, catalog("2", &failures), "out"), [None, None]);
    cluster.wait(current, |index, slide| states[index] = Some(slide.state.clone())).unwrap();
    let [Some(State::Failed { reason }), Some(State::Finished { .. })] = &states else {
        panic!("{states:?}")
    };
    assert!(reason.contains("x = 128, y = 256") && reason.contains("a bad tile"), "{reason}");
    assert_eq!(failures.load(Ordering::Relaxed), 5);
    site.check_big();
    assert_eq!(site.record("out/big")["nodes"], serde_json::json!({"mine": 144}));

    let status = &cluster.status(Some(outdated)).unwrap().jobs[0];
    assert!(
        (status.state, status.nodes) == (JobState::Waiting, 0) && !site.path("outdated").exists()
    );
    node.drain();
    server.join().unwrap().unwrap();
}
