//! Generated kernels on the devices present, or on the one that `HETRA_TEST_DEVICE` names.

use hetra::OnDevice;
use hetra::devices::{Device, DeviceBuffer, DeviceError, DeviceKind, Queue, discover};

use super::oracle::Case;
use crate::{DeviceRaster, Dimensions, Formula, Image, Pixel};

/// Every GPU and accelerator, and one CPU-type device, since each would compile every kernel.
fn queues() -> Vec<Queue> {
    let (named, mut found) = (std::env::var("HETRA_TEST_DEVICE").ok(), discover().devices);
    found.retain(|info| named.as_ref().is_none_or(|id| *id == info.id.to_string()));
    found.dedup_by(|a, b| a.kind == DeviceKind::Cpu && b.kind == DeviceKind::Cpu);
    assert!(!found.is_empty(), "no device to test on");
    found.iter().map(|info| Device::open(info, 1 << 28).unwrap().queue().unwrap()).collect()
}

struct Untyped(Pixel, Dimensions, DeviceBuffer);

impl DeviceRaster for Untyped {
    fn format(&self) -> (Pixel, Dimensions) {
        (self.0, self.1)
    }

    fn buffer(&self) -> &DeviceBuffer {
        &self.2
    }
}

/// `HETRA_TEST_FORMULAS` asks for more of them.
#[test]
fn random_fused_steps_agree_with_the_oracle() {
    let cases = std::env::var("HETRA_TEST_FORMULAS").map_or(10, |count| count.parse().unwrap());
    for mut queue in queues() {
        let is_slow = queue.info().name.contains("Oclgrind")
            || std::env::var_os("HETRA_TEST_SMALL").is_some();
        for seed in 0..cases {
            let case = Case::new(seed, seed % 3 == 0);
            let formula = case.fused();
            let sizes =
                [(3, 2), [(261, 5), (9, 101)][seed as usize % 2], (1, 1), (512, 130), (531, 203)];
            for &(width, height) in &sizes[..if is_slow { 2 } else { sizes.len() }] {
                let size = Dimensions::new(width, height);
                let values = case.values(size);
                let [a, b] = [0, 1].map(|i| {
                    Untyped(case.inputs[i], size, queue.upload(&values[i].bytes()).unwrap())
                });
                let [c, d] = [0, 1].map(|i| formula.outputs()[i]).map(|pixel| {
                    Untyped(pixel, size, queue.alloc(pixel.row_bytes(width) * height).unwrap())
                });
                formula.apply_into_on_device(&mut queue, &[&a, &b], &[&c, &d]).unwrap();
                let outputs = [c, d].map(|output| queue.download_vec::<u8>(&output.2).unwrap());
                assert!(outputs == case.kept(&values), "{case}at {size} on {}", queue.info().id);
            }
        }
    }
}

#[test]
fn floats_are_within_a_millionth_of_exact_arithmetic() {
    let formula = Formula::build(|f| {
        let a = f.input::<f32>();
        let mean = (a.at(-1, 0) + a.at(0, 16)) / 3.0;
        f.output::<f32>(mean.sqrt() + (a + 1.0).ln() + (-a / 100.0).exp());
    })
    .unwrap();
    let level = |x: usize, y: usize| (x * 7 + y * 13) as f32 * 0.37;
    let image = Image::from_fn(Dimensions::new(37, 21), level);
    let mut results = vec![formula.apply::<Image<f32>>(&[&image]).unwrap()];
    for mut queue in queues() {
        let input = OnDevice::upload(&mut queue, &image).unwrap();
        results.push(
            formula.apply_on_device(&mut queue, &[&input]).unwrap().download(&mut queue).unwrap(),
        );
    }
    for result in results {
        for ((y, x), &value) in result.view().indexed_iter() {
            let [a, left, below] = [(x, y), (x.abs_diff(1), y), (x, 20 - y.abs_diff(4))]
                .map(|(x, y)| f64::from(level(x, y)));
            let exact = ((left + below) / 3.0).sqrt() + (a + 1.0).ln() + (-a / 100.0).exp();
            assert!((f64::from(value) / exact - 1.0).abs() < 1e-6, "{value} for {exact}");
        }
    }
}

#[test]
fn a_buffer_shorter_than_its_header_says_is_refused() {
    let copy = Formula::build(|f| f.output::<u8>(f.input::<u8>())).unwrap();
    for mut queue in queues() {
        let short = Untyped(Pixel::U8, Dimensions::new(8, 8), queue.alloc(63).unwrap());
        let outcome = copy.apply_on_device::<Image<u8>>(&mut queue, &[&short]);
        assert!(matches!(outcome, Err(DeviceError::Refused { .. })));
    }
}
