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
