//! What depends on what in a pipeline file.

use std::collections::BTreeSet;

use super::settings::references;
use super::{Recipe, RecipeError, Reduction, Step, TILE};

/// Steps and values have a namespace each, so a value may share the name of the step behind it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Node<'a> {
    Step(&'a str),
    Value(&'a str),
}

impl std::fmt::Display for Node<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Step(name) => write!(formatter, "step `{name}`"),
            Self::Value(name) => write!(formatter, "value `{name}`"),
        }
    }
}

/// A depth-first walk that lists each node after all that it depends on.
#[derive(Default)]
struct Walk<'a> {
    path: Vec<Node<'a>>,
    seen: BTreeSet<Node<'a>>,
    order: Vec<Node<'a>>,
}

impl Recipe {
    /// The steps that run on a tile or sample to give step `last`, each after its inputs. Those
    /// that are switched off are left out of the others' inputs too.
    pub(crate) fn steps_for<'a>(&'a self, last: &'a str) -> Vec<(&'a str, Step)> {
        let order = self.walk([Node::Step(last)], false).expect("the graph was checked");
        let (mut steps, mut wanted) = (Vec::new(), BTreeSet::from([last.to_owned()]));
        for node in order.into_iter().rev() {
            if let Node::Step(name) = node
                && let Some(mut step) = self.step(name).filter(|_| wanted.contains(name)).cloned()
            {
                step.inputs.retain(|input| self.step(input).is_none_or(|input| self.is_on(input)));
                wanted.extend(step.inputs.iter().cloned());
                steps.push((name, step));
            }
        }
        steps.reverse();
        steps
    }

    /// The values that the prepare stage finds, each after those that it needs.
    pub(crate) fn reductions(&self) -> Vec<(&str, &Reduction)> {
        let values = &self.file.prepare.values;
        let order = self.walk(values.keys().map(|name| Node::Value(name)), true);
        let reduction = |node| {
            if let Node::Value(name) = node { Some((name, values.get(name)?)) } else { None }
        };
        order.expect("the graph was checked").into_iter().filter_map(reduction).collect()
    }

    pub(super) fn check_graph(&self) -> Result<(), RecipeError> {
        let (prepare, tiles) = (&self.file.prepare, &self.file.tiles);
        let steps = || prepare.steps.keys().chain(tiles.steps.keys());
        if steps().count() + prepare.values.len() > Self::MOST_STEPS {
            let limit = Self::MOST_STEPS;
            return Err(RecipeError::new(&self.name, format_args!("more than {limit} steps")));
        }
        let mut names = BTreeSet::from([TILE]);
        if let Some(name) = steps().find(|name| !names.insert(name)) {
            return Err(self.error(&Node::Step(name).to_string(), "that name is taken"));
        }
        if let Some(name) = prepare.values.keys().find(|&name| self.parameters().contains_key(name))
        {
            return Err(self.error(&Node::Value(name).to_string(), "a parameter has that name"));
        }
        if !tiles.steps.contains_key(self.final_step()) {
            let cause = format_args!("[tiles.steps] has no `{}`", self.final_step());
            return Err(self.error("[assemble]", cause));
        }
        let values = prepare.values.keys().map(|name| Node::Value(name));
        self.walk(steps().map(|name| Node::Step(name)).chain(values), true).map(drop)
    }

    fn step(&self, name: &str) -> Option<&Step> {
        self.file.tiles.steps.get(name).or_else(|| self.file.prepare.steps.get(name))
    }

    fn walk<'a>(
        &'a self,
        roots: impl IntoIterator<Item = Node<'a>>,
        through_values: bool,
    ) -> Result<Vec<Node<'a>>, RecipeError> {
        let mut walk = Walk::default();
        roots.into_iter().try_for_each(|root| self.visit(root, through_values, &mut walk))?;
        Ok(walk.order)
    }

    fn visit<'a>(
        &'a self,
        node: Node<'a>,
        through_values: bool,
        walk: &mut Walk<'a>,
    ) -> Result<(), RecipeError> {
        if let Some(start) = walk.path.iter().position(|&earlier| earlier == node) {
            let cycle: Vec<_> =
                walk.path[start..].iter().chain([&node]).map(Node::to_string).collect();
            return Err(self.error("a cycle", cycle.join(" needs ")));
        }
        if !walk.seen.insert(node) {
            return Ok(());
        }
        let Some(needs) = self.needs(node) else {
            let reader = walk.path.last().map(Node::to_string).unwrap_or_default();
            return Err(self.error(&reader, format_args!("there is no {node}")));
        };
        walk.path.push(node);
        for need in needs.into_iter().filter(|need| through_values || matches!(need, Node::Step(_)))
        {
            self.visit(need, through_values, walk)?;
        }
        walk.path.pop();
        walk.order.push(node);
        Ok(())
    }

    /// What a node reads, or `None` if there is no such node.
    fn needs<'a>(&'a self, node: Node) -> Option<Vec<Node<'a>>> {
        let (inputs, settings) = match node {
            Node::Step(TILE) => return Some(Vec::new()),
            Node::Value(name) if self.parameters().contains_key(name) => return Some(Vec::new()),
            Node::Step(name) => self.step(name).map(|step| (&step.inputs[..], &step.settings))?,
            Node::Value(name) => {
                let reduction = self.file.prepare.values.get(name)?;
                (std::slice::from_ref(&reduction.input), &reduction.settings)
            }
        };
        let steps = inputs.iter().map(|input| Node::Step(input));
        Some(steps.chain(references(settings).into_iter().map(Node::Value)).collect())
    }
}
