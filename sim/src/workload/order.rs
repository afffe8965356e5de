//! Putting the entries of a file in an order of dependency.

use std::collections::HashMap;

/// A cycle's message names at most this many of its members.
const NAMED: usize = 8;

/// The position of each name, or the position of the first that is repeated.
pub(super) fn positions<'a>(
    names: impl IntoIterator<Item = &'a str>,
) -> Result<HashMap<&'a str, usize>, usize> {
    let mut positions = HashMap::new();
    for (position, name) in names.into_iter().enumerate() {
        if positions.insert(name, position).is_some() {
            return Err(position);
        }
    }
    Ok(positions)
}

/// Every entry after its `parents`, and otherwise as listed. If there is a cycle, returns one of
/// its members and a message.
pub(super) fn by_dependency<'a>(
    parents: &[Vec<usize>],
    name: impl Fn(usize) -> &'a str,
) -> Result<Vec<usize>, (usize, String)> {
    #[derive(Clone, Copy)]
    enum Visit {
        Never,
        AtDepth(usize),
        Finished,
    }
    let mut visits = vec![Visit::Never; parents.len()];
    let mut order = Vec::with_capacity(parents.len());
    let mut path: Vec<(usize, std::slice::Iter<usize>)> = Vec::new();
    let mut roots = 0..parents.len();
    loop {
        let next = match path.last_mut() {
            Some((_, unvisited)) => unvisited.next().copied(),
            None => roots.next(),
        };
        match next.map(|entry| (entry, visits[entry])) {
            Some((entry, Visit::Never)) => {
                visits[entry] = Visit::AtDepth(path.len());
                path.push((entry, parents[entry].iter()));
            }
            Some((entry, Visit::AtDepth(depth))) => {
                let members = path[depth..].iter().take(NAMED);
                let mut names: Vec<_> = members.map(|(it, _)| format!("`{}`", name(*it))).collect();
                names.extend((path.len() - depth > NAMED).then(|| "others".into()));
                return Err((
                    entry,
                    format!("a cycle: {} after {}", names.join(" after "), names[0]),
                ));
            }
            Some((_, Visit::Finished)) => {}
            None => {
                let Some((entry, _)) = path.pop() else { return Ok(order) };
                visits[entry] = Visit::Finished;
                order.push(entry);
            }
        }
    }
}
