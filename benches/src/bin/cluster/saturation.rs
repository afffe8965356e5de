//! How many blocks a second one broker can deal out, to stand-ins for nodes that do no work.
//!
//! They make the requests that a node makes for a block, on streams like a node's.

use std::time::Instant;

use anyhow::{Context, Result, anyhow};
use async_nats::jetstream::consumer::{PullConsumer, pull};
use async_nats::jetstream::message::PublishMessage;
use async_nats::jetstream::stream::{Config, RetentionPolicy};
use async_nats::jetstream::{self, consumer::push};
use futures_util::StreamExt;
use futures_util::future::try_join_all;

use crate::{nats, pin};

const NODES: usize = 192;
const BLOCKS_PER_NODE: usize = 100;

/// Queueing, pulling, reading the slide's state and reporting are a request and an answer each. The
/// report is passed on to the assembler, and the task acknowledged.
const MESSAGES_PER_BLOCK: f64 = 10.0;

/// About those of the default pipeline.
const TASK_BYTES: usize = 300;
const REPORT_BYTES: usize = 8000;

/// The broker has one core and the clients the other.
pub(crate) fn measure([ours, theirs]: [usize; 2]) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let (broker, port) = nats::start(scratch.path(), None, "")?;
    pin(&broker, &[theirs])?;
    let clients = || {
        let mut core = rustix::thread::CpuSet::new();
        core.set(ours);
        rustix::thread::sched_setaffinity(None, &core)?;
        let tokio = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        tokio.block_on(deal(&format!("127.0.0.1:{port}"), broker.0.id()))
    };
    let (seconds, busy) =
        std::thread::scope(|scope| scope.spawn(clients).join().expect("it does not panic"))?;
    let blocks = (NODES * BLOCKS_PER_NODE) as f64 / seconds;
    println!("One broker on one core, {NODES} clients");
    println!("  Blocks a second             {blocks:.0}");
    println!("  Messages a second           {:.0}", blocks * MESSAGES_PER_BLOCK);
    println!("  The broker's core was busy  {:.0} %", 100.0 * busy / seconds);
    Ok(())
}

/// The time that it took, and the broker's CPU time meanwhile.
async fn deal(address: &str, broker: u32) -> Result<(f64, f64)> {
    let connect = async || anyhow::Ok(jetstream::new(async_nats::connect(address).await?));
    let context = connect().await?;
    let stream = |name: &str| Config {
        name: name.into(),
        subjects: vec![format!("{name}.>")],
        ..Config::default()
    };
    let work = context
        .create_stream(Config { retention: RetentionPolicy::WorkQueue, ..stream("work") })
        .await?;
    let state =
        context.create_stream(Config { max_messages_per_subject: 1, ..stream("state") }).await?;
    let queue = pull::Config {
        durable_name: Some("queue".into()),
        max_ack_pending: -1,
        ..Default::default()
    };
    work.create_consumer(queue).await?;
    context.publish("state.slide", vec![0; TASK_BYTES].into()).await?.await?;
    let reports =
        push::OrderedConfig { deliver_subject: context.client().new_inbox(), ..Default::default() };
    let reports = state.create_consumer(reports).await?.messages().await?;
    let nodes = try_join_all((0..NODES).map(|_| connect())).await?;

    let (began, before) = (Instant::now(), cpu_seconds(broker)?);
    let assembler = tokio::spawn(reports.take(NODES * BLOCKS_PER_NODE).count());
    let nodes =
        nodes.into_iter().enumerate().map(|(number, node)| tokio::spawn(stand_in(number, node)));
    try_join_all(nodes).await?.into_iter().collect::<Result<()>>()?;
    assembler.await?;
    Ok((began.elapsed().as_secs_f64(), cpu_seconds(broker)? - before))
}

async fn stand_in(number: usize, context: jetstream::Context) -> Result<()> {
    let queue: PullConsumer = context.get_consumer_from_stream("queue", "work").await?;
    let state = context.get_stream("state").await?;
    for block in 0..BLOCKS_PER_NODE {
        let task = PublishMessage::build().message_id(format!("{number}.{block}"));
        context
            .send_publish("work.started", task.payload(vec![0; TASK_BYTES].into()))
            .await?
            .await?;
    }
    for block in 0..BLOCKS_PER_NODE {
        let task = queue.batch().max_messages(1).expires(std::time::Duration::from_secs(10));
        let task = task.messages().await?.next().await.context("no task came")?;
        state.get_last_raw_message_by_subject("state.slide").await?;
        context
            .publish(format!("state.{number}.{block}"), vec![0; REPORT_BYTES].into())
            .await?
            .await?;
        task.map_err(|error| anyhow!(error))?.ack().await.map_err(|error| anyhow!(error))?;
    }
    Ok(())
}

fn cpu_seconds(process: u32) -> Result<f64> {
    // The 14th and 15th fields count user and system time in hundredths of a second.
    let fields = std::fs::read_to_string(format!("/proc/{process}/stat"))?;
    Ok(fields.split(' ').skip(13).take(2).map(str::parse::<f64>).sum::<Result<f64, _>>()? / 100.0)
}
