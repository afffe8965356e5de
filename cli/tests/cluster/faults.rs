//! Nodes and brokers that die or stall change nothing in the results.

use std::time::{Duration, Instant};

use crate::{BIG, Site, until};

#[test]
fn a_killed_nodes_work_is_taken_up_within_30_seconds_by_default() {
    let site = Site::new();
    let doomed = site.node_with("doomed", "");
    let job = site.begin_big();
    drop(doomed);
    let killed = Instant::now();
    let _heir = site.node_with("heir", "");
    assert_eq!(site.ended(&job)["state"], "finished");
    assert!(killed.elapsed() < Duration::from_secs(30));
    site.check_big();
}

#[test]
fn a_node_that_wakes_after_the_end_leaves_no_trace_and_works_again() {
    let site = Site::new();
    let sleeper = site.node("sleeper");
    let job = site.begin_big();
    sleeper.signal("STOP");
    let mut other = site.node("other");
    assert_eq!(site.ended(&job)["state"], "finished");
    let record = site.record("out/big");
    other.signal("TERM");
    assert!(other.succeeds());

    sleeper.signal("CONT");
    site.succeed(&format!("hetra submit {BIG} --region 0,0,400,400 --out next --wait"));
    site.wait_until_idle("sleeper");
    site.check_big();
    assert!(site.record("out/big") == record && site.ended(&job)["state"] == "finished");
}

#[test]
fn a_node_that_wakes_past_its_lease_in_the_middle_of_the_job_does_no_harm() {
    let site = Site::new();
    let sleeper = site.node("sleeper");
    let job = site.begin_big();
    sleeper.signal("STOP");
    std::thread::sleep(Duration::from_millis(2500));
    let (saved, _other) = (site.parts().len(), site.node("other"));
    until(|| site.parts().len() > saved);
    sleeper.signal("CONT");
    assert_eq!(site.ended(&job)["state"], "finished");
    ["sleeper", "other"].into_iter().for_each(|name| site.wait_until_idle(name));
    site.check_big();
}

#[test]
fn nodes_and_a_waiting_submitter_outlast_a_killed_broker() {
    let mut site = Site::new();
    let _nodes = [site.node("a"), site.node("b")];
    let mut submitter = site.spawn("submit", &format!("hetra submit {BIG} --out out --wait"));
    until(|| site.parts().len() >= 5);
    site.broker = None;
    until(|| site.get("a", "/health").starts_with("HTTP/1.1 503"));
    site.start_broker("");
    assert!(submitter.succeeds(), "{}", site.log("submit"));
    ["a", "b"].into_iter().for_each(|name| site.wait_until_idle(name));
    site.check_big();

    site.broker = None;
    site.succeed("rm -r ../jetstream");
    site.start_broker("");
    site.succeed(&format!("hetra submit {BIG} --region 0,0,99,99 --out next --wait"));
}

#[test]
fn a_tile_that_was_reported_and_then_lost_is_done_again() {
    let site = Site::new();
    let mut first = site.node("first");
    let job = site.begin_big();
    first.signal("TERM");
    assert!(first.succeeds());
    let largest = site.parts().into_iter().max_by_key(|part| part.metadata().unwrap().len());
    std::fs::write(largest.unwrap(), "").unwrap();
    let _second = site.node("second");
    assert_eq!(site.ended(&job)["state"], "finished");
    assert!(site.log("second").contains("the block is damaged"), "{}", site.log("second"));
    site.check_big();
}

#[test]
fn a_node_with_the_wrong_root_fails_no_slide_beside_a_good_one() {
    let site = Site::new();
    site.draw("small.tif", 100, 1);
    site.succeed("mkdir scans ../other; for n in $(seq 30); do cp small.tif scans/$n.tif; done");
    let good = site.node("good");
    let _bad = site.spawn("bad", "hetra node --root ../other --devices cpu:1 --lease 2");
    until(|| site.status("")["nodes"][1].is_object());
    // As if it were busy, for longer than a task's five tries take.
    good.signal("STOP");
    let job = site.succeed("hetra submit scans --out out");
    std::thread::sleep(Duration::from_secs(4));
    good.signal("CONT");
    assert_eq!(site.ended(&job)["finished"], 30);
    assert!(site.log("bad").contains("does not lead into a --root"));
}

#[test]
fn a_slide_that_one_node_does_whole_stops_on_a_signal_and_on_a_cancel() {
    let site = Site::new();
    site.succeed("hetra run big.tif --out given --format labels");
    let flags = "big.tif --labels given/big/labels.ome.tif --tile 64 --out out";
    let job = site.succeed(&format!("hetra submit {flags}"));
    // The node hardly runs, so that the slide outlasts its next look however fast the machine is.
    let crawl = |node: &crate::Process| {
        for _ in 0..3 {
            std::thread::sleep(Duration::from_millis(1100));
            ["CONT", "STOP"].into_iter().for_each(|signal| node.signal(signal));
        }
        node.signal("CONT");
    };
    let mut first = site.node_with("first", "");
    until(|| !site.parts().is_empty());
    ["STOP", "TERM"].into_iter().for_each(|signal| first.signal(signal));
    crawl(&first);
    assert!(first.succeeds());
    assert_eq!(site.status(&job)["jobs"][0]["state"], "waiting");

    let (saved, second) = (site.parts().len(), site.node_with("second", ""));
    until(|| site.parts().len() > saved);
    second.signal("STOP");
    site.succeed(&format!("hetra cancel {job}"));
    crawl(&second);
    site.wait_until_idle("second");
    assert!(site.parts().len() < 24 * 24 && !site.path("out/big/run.json").exists());
}
