//! The ways to name an operation's inputs.

use crate::handle::AnyHandle;
use crate::{AnyPort, Handle, Many, Port};

/// Arguments for an operation whose input types are `I`.
///
/// For [`Runtime::submit`](crate::Runtime::submit) they are `()`, a `&Handle`, a tuple of those,
/// or a slice of handles for [`Many`]. For a [`PipelineBuilder`](crate::PipelineBuilder) they are
/// the same of ports.
#[diagnostic::on_unimplemented(message = "`{Self}` does not match the operation's inputs `{I}`")]
pub trait Arguments<I, Untyped> {
    #[doc(hidden)]
    fn each(&self, visit: &mut impl FnMut(&Untyped));
}

impl<A> Arguments<(A,), AnyHandle> for &Handle<A> {
    fn each(&self, visit: &mut impl FnMut(&AnyHandle)) {
        visit(&self.untyped);
    }
}

impl<A> Arguments<(A,), AnyPort> for Port<A> {
    fn each(&self, visit: &mut impl FnMut(&AnyPort)) {
        visit(&AnyPort::from(*self));
    }
}

impl<A> Arguments<Many<A>, AnyHandle> for &[Handle<A>] {
    fn each(&self, visit: &mut impl FnMut(&AnyHandle)) {
        self.iter().for_each(|handle| visit(&handle.untyped));
    }
}

impl<A> Arguments<Many<A>, AnyHandle> for &Vec<Handle<A>> {
    fn each(&self, visit: &mut impl FnMut(&AnyHandle)) {
        self.as_slice().each(visit);
    }
}

impl<A> Arguments<Many<A>, AnyPort> for &[Port<A>] {
    fn each(&self, visit: &mut impl FnMut(&AnyPort)) {
        self.iter().for_each(|port| port.each(visit));
    }
}

impl<Untyped> Arguments<(), Untyped> for () {
    fn each(&self, _: &mut impl FnMut(&Untyped)) {}
}

macro_rules! tuples {
    ($(($($input:ident $argument:ident $position:tt),+))*) => {$(
        impl<Untyped, $($input, $argument: Arguments<($input,), Untyped>),+>
            Arguments<($($input,)+), Untyped> for ($($argument,)+)
        {
            fn each(&self, visit: &mut impl FnMut(&Untyped)) {
                $(self.$position.each(visit);)+
            }
        }
    )*};
}

tuples! {
    (A P 0, B Q 1)
    (A P 0, B Q 1, C R 2)
    (A P 0, B Q 1, C R 2, D S 3)
    (A P 0, B Q 1, C R 2, D S 3, E T 4)
    (A P 0, B Q 1, C R 2, D S 3, E T 4, G U 5)
}
