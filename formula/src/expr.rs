//! Formulas written in Rust.

use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::ops;

use crate::graph::{Binary, Graph, Id, Node, Unary};
use crate::{Border, Formula, FormulaError, Number, Pixel, Sample};

#[derive(Default)]
struct Draft {
    graph: Graph,
    inputs: Vec<Pixel>,
    outputs: Vec<(Id, Pixel)>,
    border: Border,
}

/// Declares a formula's inputs and outputs, in order. See [`Formula::build`].
#[derive(Clone, Copy)]
pub struct Builder<'f> {
    draft: &'f RefCell<Draft>,
    /// Makes `'f` invariant, so that the expressions of two formulas cannot be mixed.
    brand: PhantomData<Cell<&'f ()>>,
}

/// An `i32`, `f32` or `bool` at every pixel. It has Rust's operators, with numbers on either side.
#[derive(Clone, Copy)]
pub struct Expr<'f, T> {
    builder: Builder<'f>,
    id: Id,
    value: PhantomData<T>,
}

/// An [`Expr`], or a plain value of its type.
pub trait Operand<'f, T> {
    /// As an expression.
    fn within(self, builder: Builder<'f>) -> Expr<'f, T>;
}

impl Formula {
    /// The formula that `describe` writes down. The closure runs once, not for each pixel.
    pub fn build(describe: impl FnOnce(Builder<'_>)) -> Result<Self, FormulaError> {
        let draft = RefCell::default();
        describe(Builder { draft: &draft, brand: PhantomData });
        let Draft { graph, inputs, outputs, .. } = draft.into_inner();
        Self::compile(graph, inputs, &outputs)
    }
}

impl<'f> Builder<'f> {
    /// The next input.
    pub fn input<P: Sample>(self) -> Expr<'f, P::Value> {
        let [value] = self.channels(P::PIXEL);
        value
    }

    /// The red, green and blue of the next input.
    pub fn colours(self) -> [Expr<'f, i32>; 3] {
        self.channels(Pixel::Rgb)
    }

    /// A number that varies between formulas of one shape, which then share a compiled kernel.
    pub fn parameter<T: Into<Number>>(self, value: T) -> Expr<'f, T> {
        self.node(Node::Parameter(value.into()))
    }

    /// Sets what later calls of [`Expr::at`] find beyond the image's edges.
    pub fn border(self, border: Border) {
        self.draft.borrow_mut().border = border;
    }

    /// The next output. Values beyond the range of `P` become its least or greatest.
    pub fn output<P: Sample>(self, value: impl Operand<'f, P::Value>) {
        let id = value.within(self).id;
        self.draft.borrow_mut().outputs.push((id, P::PIXEL));
    }

    fn channels<T, const N: usize>(self, pixel: Pixel) -> [Expr<'f, T>; N] {
        let index = self.draft.borrow().inputs.len();
        self.draft.borrow_mut().inputs.push(pixel);
        std::array::from_fn(|channel| self.node(Node::Input { index, pixel, channel }))
    }

    fn node<T>(self, node: Node) -> Expr<'f, T> {
        Expr { builder: self, id: self.draft.borrow_mut().graph.add(node), value: PhantomData }
    }
}

impl<'f, T> Operand<'f, T> for Expr<'f, T> {
    fn within(self, _: Builder<'f>) -> Self {
        self
    }
}

impl<'f, T: Into<Number>> Operand<'f, T> for T {
    fn within(self, builder: Builder<'f>) -> Expr<'f, T> {
        builder.node(Node::Constant(self.into()))
    }
}

macro_rules! methods {
    ($($(#[$doc:meta])* $name:ident $(($other:ident))? -> $result:ty = $operator:ident;)*) => {$(
        methods!($(#[$doc])* $name $($other)?, $result, $operator);
    )*};
    ($(#[$doc:meta])* $name:ident $other:ident, $result:ty, $operator:ident) => {
        $(#[$doc])*
        pub fn $name(self, $other: impl Operand<'f, T>) -> Expr<'f, $result> {
            self.binary(Binary::$operator, $other)
        }
    };
    ($(#[$doc:meta])* $name:ident, $result:ty, $operator:ident) => {
        $(#[$doc])*
        pub fn $name(self) -> Expr<'f, $result> {
            self.builder.node(Node::Unary(Unary::$operator, self.id))
        }
    };
}

impl<'f, T> Expr<'f, T> {
    /// Its value `dx` pixels to the right and `dy` down.
    pub fn at(self, dx: i32, dy: i32) -> Self {
        let border = self.builder.draft.borrow().border;
        self.builder.node(Node::Neighbour { source: self.id, offset: [dx, dy], border })
    }

    /// At least `low`, and then at most `high`.
    pub fn clamp(self, low: impl Operand<'f, T>, high: impl Operand<'f, T>) -> Self {
        self.max(low).min(high)
    }

    /// Whether the two differ.
    pub fn ne(self, other: impl Operand<'f, T>) -> Expr<'f, bool> {
        !self.eq(other)
    }

    methods! {
        /// The lesser of the two.
        min(other) -> T = Min;
        /// The greater of the two.
        max(other) -> T = Max;
        /// Whether it is less.
        lt(other) -> bool = Less;
        /// Whether it is less or equal.
        le(other) -> bool = AtMost;
        /// Whether it is greater.
        gt(other) -> bool = Greater;
        /// Whether it is greater or equal.
        ge(other) -> bool = AtLeast;
        /// Whether the two are equal.
        eq(other) -> bool = Equal;
        /// Its magnitude.
        abs -> T = Abs;
        /// As a float.
        float -> f32 = ToFloat;
        /// As an integer, as by `as i32`.
        int -> i32 = ToInt;
    }

    fn binary<R>(self, operator: Binary, other: impl Operand<'f, T>) -> Expr<'f, R> {
        self.builder.node(Node::Binary(operator, self.id, other.within(self.builder).id))
    }
}

impl<'f> Expr<'f, f32> {
    methods! {
        /// The whole number at or below it.
        floor -> f32 = Floor;
        /// The nearest whole number, or the even one of two.
        round -> f32 = Round;
        /// Its square root.
        sqrt -> f32 = Sqrt;
    }

    /// e to its power.
    pub fn exp(self) -> Self {
        Self { id: self.builder.draft.borrow_mut().graph.exp(self.id), ..self }
    }

    /// Its natural logarithm.
    pub fn ln(self) -> Self {
        Self { id: self.builder.draft.borrow_mut().graph.ln(self.id), ..self }
    }
}

impl<'f> Expr<'f, bool> {
    /// `yes` where it holds, and `no` elsewhere.
    pub fn select<T>(self, yes: impl Operand<'f, T>, no: impl Operand<'f, T>) -> Expr<'f, T> {
        let (yes, no) = (yes.within(self.builder), no.within(self.builder));
        self.builder.node(Node::Select(self.id, yes.id, no.id))
    }
}

impl ops::Not for Expr<'_, bool> {
    type Output = Self;

    fn not(self) -> Self {
        self ^ true
    }
}

impl ops::Neg for Expr<'_, i32> {
    type Output = Self;

    fn neg(self) -> Self {
        self * -1
    }
}

impl ops::Neg for Expr<'_, f32> {
    type Output = Self;

    fn neg(self) -> Self {
        self * -1.0
    }
}

macro_rules! operators {
    ($type:ty: $($trait:ident $method:ident $operator:ident),*) => {$(
        impl<'f, R: Operand<'f, $type>> ops::$trait<R> for Expr<'f, $type> {
            type Output = Self;

            fn $method(self, other: R) -> Self {
                self.binary(Binary::$operator, other)
            }
        }

        impl<'f> ops::$trait<Expr<'f, $type>> for $type {
            type Output = Expr<'f, $type>;

            fn $method(self, other: Self::Output) -> Self::Output {
                self.within(other.builder).binary(Binary::$operator, other)
            }
        }
    )*};
}

operators!(f32: Add add Add, Sub sub Sub, Mul mul Mul, Div div Div);
operators!(i32: Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, Rem rem Rem);
operators!(i32: BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor, Shl shl Shl, Shr shr Shr);
operators!(bool: BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor);
