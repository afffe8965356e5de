//! An operation of one's own, written once, that runs on cores, CUDA and OpenCL.

use hetra::{BoxError, Operation, Runtime};
use hetra_formula::{Dimensions, Formula, Image};

fn sharpen() -> Result<Operation<(Image<u8>,), Image<u8>>, BoxError> {
    let formula = Formula::build(|f| {
        let grey = f.input::<u8>();
        let around = grey.at(-1, 0) + grey.at(1, 0) + grey.at(0, -1) + grey.at(0, 1);
        f.output::<u8>(5 * grey - around);
    })?;
    Ok(formula.typed_operation("sharpen")?)
}

fn sharpened_edge(runtime: &Runtime) -> Result<Vec<u8>, BoxError> {
    let edge = Image::from_fn(Dimensions::new(4, 3), |x, _| if x < 2 { 100 } else { 120 });
    Ok(runtime.submit(&sharpen()?, &runtime.value(edge)).wait()?.row(1).to_vec())
}

fn main() -> Result<(), BoxError> {
    println!("{:?}", sharpened_edge(&Runtime::builder().build()?)?);
    Ok(())
}

#[test]
fn an_edge_gets_steeper_on_each_device() -> Result<(), BoxError> {
    for devices in ["cpu:1", "opencl:0"] {
        let runtime = Runtime::builder().devices(devices.parse()?).build()?;
        assert_eq!(sharpened_edge(&runtime)?, [100, 80, 140, 120]);
        assert!(devices.starts_with(&runtime.take_report().usage[0].device));
    }
    Ok(())
}
