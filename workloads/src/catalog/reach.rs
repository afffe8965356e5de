//! How far each step looks, and the halo that follows.

use std::collections::HashMap;

use hetra::BoxError;

/// How far away, along either axis, an input pixel can still change a step's output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reach {
    /// Any distance. A pipeline with such a step must state its halo.
    #[default]
    Unbounded,
    /// So many pixels from an output pixel or, for labels and measurements, from an object.
    Pixels(usize),
    /// The step keeps the objects whose centroids lie in the tile's core, and which extend at most
    /// so many pixels from them.
    Objects(usize),
}

/// Adds up reaches along the paths of a graph.
#[derive(Default)]
pub(crate) struct Reaches {
    /// From the slide's pixels to each step's output.
    totals: HashMap<String, usize>,
    object_radius: usize,
    first_unbounded: Option<String>,
}

impl Reaches {
    /// Takes in a step, after its inputs.
    pub(crate) fn add(&mut self, step: &str, inputs: &[String], reach: Reach) {
        let farthest = inputs.iter().filter_map(|input| self.totals.get(input)).max();
        let mut total = farthest.copied().unwrap_or(0);
        match reach {
            Reach::Unbounded => _ = self.first_unbounded.get_or_insert_with(|| step.to_owned()),
            Reach::Pixels(pixels) => total = total.saturating_add(pixels),
            Reach::Objects(radius) => self.object_radius = self.object_radius.max(radius),
        }
        self.totals.insert(step.to_owned(), total);
    }

    /// The halo that holds every object of a tile's core, and all that those depend on.
    /// A `stated` halo can only widen it. With an unbounded step none is exact, so that one stands.
    pub(crate) fn halo(&self, stated: Option<usize>) -> Result<usize, BoxError> {
        if let Some(step) = &self.first_unbounded {
            let refusal = format!("step `{step}` has no bounded reach, so `halo` must be stated");
            return Ok(stated.ok_or(refusal)?);
        }
        let farthest = self.totals.values().max().copied().unwrap_or(0);
        Ok(farthest.saturating_add(self.object_radius).max(stated.unwrap_or(0)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_halo_is_the_longest_path_plus_the_radius_of_an_object() {
        let mut reaches = Reaches::default();
        for (step, inputs, reach) in [
            ("near", &["tile"][..], Reach::Pixels(3)),
            ("far", &["near"], Reach::Pixels(20)),
            ("objects", &["near", "tile"], Reach::Objects(100)),
            ("measured", &["objects", "far"], Reach::Pixels(1)),
        ] {
            reaches.add(step, &Vec::from_iter(inputs.iter().map(|&name| name.to_owned())), reach);
        }
        let halos = [None, Some(5), Some(500)].map(|stated| reaches.halo(stated).unwrap());
        assert_eq!(halos, [124, 124, 500]);

        reaches.add("flooded", &[], Reach::Unbounded);
        assert!(reaches.halo(None).unwrap_err().to_string().contains("step `flooded`"));
        assert_eq!(reaches.halo(Some(200)).unwrap(), 200);
    }
}
