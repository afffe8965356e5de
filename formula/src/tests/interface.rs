//! Formulas written in Rust, on arrays and in the runtime.

use hetra::Runtime;
use hetra::devices::cuda_resources;
use ndarray::{Array2, array, s};

use super::oracle::Case;
use crate::{Border, Dimensions, Formula, Image, Mask, Number, Pixel, Signature};

fn above(level: i32) -> Formula {
    Formula::build(|f| f.output::<bool>(f.input::<u8>().gt(f.parameter(level)))).unwrap()
}

#[test]
fn rust_and_text_give_the_same_formula() {
    let built = Formula::build(|f| {
        f.border(Border::Zero);
        let ([_, _, blue], seen) = (f.colours(), f.input::<bool>());
        let sum = blue.at(-1, 0) + 2 * blue;
        f.output::<f32>((seen & sum.ge(f.parameter(7))).select(sum.float().sqrt(), 0.5));
    });
    let signature = Signature {
        inputs: &[("p", Pixel::Rgb), ("seen", Pixel::Mask)],
        parameters: &[("level", Number::Int(7))],
        output: Pixel::F32,
        border: Border::Zero,
    };
    let text = "b = p.blue; s = seen; sum = b[-1,0] + 2 * b; if(s && sum >= level, sqrt(sum), 0.5)";
    assert_eq!(built.unwrap(), Formula::parse(text, &signature).unwrap());
}

#[test]
fn arrays_are_read_and_written_in_place_and_misfits_are_explained() {
    let double = Formula::build(|f| f.output::<i16>(f.input::<u8>() * -2)).unwrap();
    let (input, mut output) = (array![[1u8, 2, 3], [4, 5, 6]], Array2::<i16>::zeros((3, 3)));
    double.apply_into(&[&input], &mut [&mut output.slice_mut(s![1.., ..])]).unwrap();
    assert_eq!(output, array![[0, 0, 0], [-2, -4, -6], [-8, -10, -12]]);
    let image: Image<i16> = double.apply(&[&input.view()]).unwrap();
    assert_eq!((image.view()[[1, 0]], image.view().as_ptr()), (-8, image.pixels().as_ptr()));

    for (outcome, cause) in [
        (double.apply::<Image<i16>>(&[&input.t()]).err(), "not contiguous"),
        (double.apply::<Image<i16>>(&[&output]).err(), "reads (u8), not (i16)"),
        (double.apply::<Image<i16>>(&[&input.slice(s![..0, ..])]).err(), "no pixels"),
        (double.apply::<Mask>(&[&input]).err(), "writes (i16), not (mask)"),
        (double.apply_into(&[&input], &mut [&mut output]).err(), "differ in size"),
        (double.apply_rows(&[&input], usize::MAX, &mut [&mut output]).err(), "not whole rows"),
        (Formula::fuse(&[Pixel::U8], &[(&double, &[1])], &[1]).err(), "no value 1"),
        (
            Formula::build(|f| f.output::<u8>(f.input::<u8>().at(i32::MIN, 0))).err(),
            "16 pixels of reach",
        ),
    ] {
        assert!(
            outcome.as_ref().is_some_and(|error| error.to_string().contains(cause)),
            "{outcome:?}"
        );
    }
}

#[test]
fn a_formula_is_an_operation_on_either_kind_of_device() {
    let operation = above(4).typed_operation::<(Image<u8>,), Mask>("above").unwrap();
    assert!(above(4).typed_operation::<(Mask,), Mask>("above").is_err());
    let size = Dimensions::new(70, 3);
    for devices in ["cpu:1", "opencl:0"] {
        let runtime = Runtime::builder().devices(devices.parse().unwrap()).build().unwrap();
        let mask = runtime.submit(&operation, &runtime.value(Image::from_fn(size, |x, _| x as u8)));
        assert_eq!(*mask.wait().unwrap(), Mask::from_fn(size, |x, _| x > 4));
        assert!(devices.starts_with(&runtime.take_report().usage[0].device));
    }
}

#[test]
fn formulas_that_differ_in_a_parameter_share_a_kernel() {
    assert_ne!(above(4), above(200));
    assert!(std::ptr::eq(above(4).program().unwrap(), above(200).program().unwrap()));
}

#[test]
fn kernels_keep_their_values_in_registers() {
    for seed in 0..5 {
        let case = Case::new(seed, false);
        let kernels = cuda_resources(case.fused().program().unwrap(), "sm_90").unwrap();
        assert_eq!((kernels[0].spill_bytes, kernels[0].stack_bytes), (0, 0), "{case}");
    }
}
