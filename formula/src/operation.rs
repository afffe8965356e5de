//! A formula as an operation of the runtime.

use std::any::Any;

use hetra::devices::Queue;
use hetra::passes::{Fusible, Wiring};
use hetra::{AnyOperation, InputTypes, Inputs, Linear, OnDevice, Operation, Reach, Upload};

use crate::pixel::with_raster;
use crate::{DeviceRaster, Formula, FormulaError, OwnedRaster, Pixel, Raster};

impl Formula {
    /// An operation whose costs, memory and reach are declared, with a device form if it
    /// [can have one](Self::runs_on_devices). A pipeline's passes may fuse it with other formulas.
    ///
    /// A task has one value, so the formula must have one output.
    pub fn operation(&self, name: &str) -> Result<AnyOperation, FormulaError> {
        match *self.outputs() {
            [output] => Ok(with_raster!(output, O => self.giving::<O>(name))),
            _ => Err(FormulaError::Mismatch("an operation has one output".to_owned())),
        }
    }

    /// [`operation`](Self::operation) for [`submit`](hetra::Runtime::submit), which needs types.
    pub fn typed_operation<I: InputTypes, O: OwnedRaster>(
        &self,
        name: &str,
    ) -> Result<Operation<I, O>, FormulaError> {
        let operation = self.operation(name)?;
        operation.clone().typed().ok_or_else(|| {
            let inputs = Vec::from_iter(operation.input_types().iter().map(ToString::to_string));
            let (inputs, output) = (inputs.join(", "), operation.output_type());
            FormulaError::Mismatch(format!("`{name}` is an `Operation<({inputs},), {output}>`"))
        })
    }

    fn giving<O: OwnedRaster>(&self, name: &str) -> AnyOperation {
        let formula = self.clone();
        let on_cpu = move |inputs: &Inputs| {
            let images = (formula.inputs().iter().enumerate())
                .map(|(at, pixel)| with_raster!(pixel, R => inputs.get::<R>(at) as &dyn Raster));
            Ok(formula.apply::<O>(&Vec::from_iter(images))?)
        };
        let formula = self.clone();
        let on_device = move |queue: &mut Queue, inputs: &Inputs| {
            let images = formula.inputs().iter().enumerate().map(|(at, pixel)| {
                with_raster!(pixel, R => inputs.get::<OnDevice<R>>(at) as &dyn DeviceRaster)
            });
            formula.apply_on_device::<O>(queue, &Vec::from_iter(images))
        };
        let types = self.inputs().iter().map(|pixel| pixel.data_type()).collect();
        let uploads = self.inputs().iter().map(|pixel| with_raster!(pixel, R => Upload::of::<R>()));
        let cost = self.cost();
        let mut operation = AnyOperation::new(name, types, on_cpu);
        if let Some(work) = cost.on_device {
            operation = operation.on_device(uploads, on_device).device_work(work);
        }
        operation
            .cpu_time(Linear::per_unit(cost.cpu_ns))
            .work(cost.on_cpu)
            .output_bytes(Linear::per_unit(O::PIXEL.bytes()))
            .host_scratch(Linear::fixed(self.0.cpu.host_scratch() as f64))
            .reach(Reach::Pixels(self.reach()))
            .identity(&format!("{self:?}"))
            .fusible(self.clone())
    }
}

impl Fusible for Formula {
    fn fuse(&self, producer: &dyn Any, wiring: &Wiring) -> Option<AnyOperation> {
        let inputs: Vec<Pixel> =
            wiring.inputs.iter().map(|&it| Pixel::of(it)).collect::<Option<_>>()?;
        let steps = [(producer.downcast_ref()?, &wiring.producer[..]), (self, &wiring.reader[..])];
        // Steps that would lose their kernels stay apart.
        let fused = Self::fuse(&inputs, &steps, &[inputs.len() + 1]).ok();
        fused.filter(Self::runs_on_devices)?.operation(&wiring.name).ok()
    }
}
