//! Every form of the scan against a plain loop.

use hetra::devices::Queue;
use rand::RngExt;
use rand::distr::{Distribution, StandardUniform};

use super::{Scan, Summand, scan, scan_on_device};
use crate::testing::{each_queue, seeded, small_inputs_only};

/// On both sides of a vector, a warp's share and a chunk, and then several turns of every block.
const LENGTHS: [usize; 12] = [0, 1, 3, 16, 17, 513, 4096, 4099, 8192, 24_577, 100_003, 300_001];

/// Where a scan runs: on a queue's device, or on the CPU.
type Place<'a> = Option<&'a mut Queue>;

/// The prefix sums followed by the total.
fn scanned<T: Summand>(place: &mut Place, kind: Scan, values: &[T]) -> Vec<T> {
    let Some(queue) = place else {
        let mut sums = values.to_vec();
        let total = scan(kind, &mut sums);
        return [sums, vec![total]].concat();
    };
    let input = queue.upload_slice(values).unwrap();
    let in_place = values.len() % 3 == 1;
    let output = if in_place { input.clone() } else { queue.alloc(input.len()).unwrap() };
    let total = scan_on_device::<T>(queue, kind, &input, &output).unwrap();
    [output, total].iter().flat_map(|buffer| queue.download_vec::<T>(buffer).unwrap()).collect()
}

/// Compares with sums that `add` keeps in a type `E`, which is exact or nearly so.
fn check<T: Summand, E: Copy + Default>(
    place: &mut Place,
    add: impl Fn(E, T) -> E,
    agrees: impl Fn(E, T) -> bool,
) where
    StandardUniform: Distribution<T>,
{
    let mut lengths = LENGTHS.to_vec();
    if let Some(queue) = place {
        if small_inputs_only(queue) {
            lengths = vec![0, 3, 4099, 20_482];
        } else if queue.info().compute_units > 16 {
            lengths.push(20_000_003);
        }
    }
    for len in lengths {
        let values: Vec<T> = seeded(len as u64).random_iter().take(len).collect();
        let mut running = vec![E::default()];
        for &value in &values {
            running.push(add(running[running.len() - 1], value));
        }
        for (kind, skipped) in [(Scan::Exclusive, 0), (Scan::Inclusive, 1)] {
            let sums = scanned(place, kind, &values);
            assert_eq!(sums.len(), len + 1);
            let wrong = (0..=len).find(|&i| !agrees(running[len.min(i + skipped)], sums[i]));
            assert_eq!(wrong, None, "{kind:?} scan of {len} {}", std::any::type_name::<T>());
        }
    }
}

fn check_integers(mut place: Place) {
    check(&mut place, u32::wrapping_add, |exact, sum| exact == sum);
    check(&mut place, i32::wrapping_add, |exact, sum| exact == sum);
    check(&mut place, u64::wrapping_add, |exact, sum| exact == sum);
    check(&mut place, i64::wrapping_add, |exact, sum| exact == sum);
}

fn check_floats(mut place: Place) {
    let near = |exact: f64, sum: f64, tolerance: f64| (exact - sum).abs() <= tolerance * exact;
    let add = |exact, value: f32| exact + f64::from(value);
    check(&mut place, add, |exact, sum| near(exact, sum.into(), 1e-5));
    check(&mut place, |exact, value: f64| exact + value, |exact, sum| near(exact, sum, 1e-12));
}

#[test]
fn the_cpu_matches_a_plain_loop() {
    check_integers(None);
    check_floats(None);
}

#[test]
fn devices_sum_integers_exactly() {
    each_queue(|queue| check_integers(Some(queue)));
}

#[test]
fn devices_sum_floats_to_within_rounding() {
    each_queue(|queue| check_floats(Some(queue)));
}
