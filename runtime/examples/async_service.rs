//! One runtime behind an async service: requests await their tasks, so no executor thread blocks.

use std::sync::Arc;
use std::time::Duration;

use hetra::{BoxError, Operation, Runtime};

struct Service {
    runtime: Runtime,
    count_primes: Operation<(u64,), usize>,
}

impl Service {
    fn new() -> Result<Self, BoxError> {
        let is_prime = |n: &u64| (2..=n.isqrt()).all(|divisor| !n.is_multiple_of(divisor));
        let count = move |&end: &u64| (2..end).filter(is_prime).count();
        let runtime = Runtime::builder().build()?;
        Ok(Self { runtime, count_primes: Operation::new("count_primes", count) })
    }

    /// The number of primes below `end`. A request that waits too long gives up its place.
    async fn handle(self: Arc<Self>, end: u64) -> Result<usize, BoxError> {
        let task = self.runtime.submit(&self.count_primes, &self.runtime.value(end));
        let answer = tokio::time::timeout(Duration::from_secs(60), task.clone()).await;
        Ok(*answer.inspect_err(|_| task.cancel())??)
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    let service = Arc::new(Service::new()?);
    let requests = [100, 10_000, 100_000].map(|end| tokio::spawn(service.clone().handle(end)));
    for (request, expected) in requests.into_iter().zip([25, 1229, 9592]) {
        let primes = request.await??;
        assert_eq!(primes, expected);
        println!("{primes}");
    }
    Ok(())
}

#[test]
fn runs() -> Result<(), BoxError> {
    main()
}
