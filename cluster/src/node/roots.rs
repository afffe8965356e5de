//! The folders that a node may touch.

use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};

use crate::Error;

/// With their links resolved.
pub(super) struct Roots(Vec<PathBuf>);

/// It says the same whether or not the path exists.
#[derive(Debug, thiserror::Error)]
#[error("{}: this path does not lead into a --root of the node", .0.display())]
pub(super) struct Outside(PathBuf);

impl Roots {
    pub(super) fn new(roots: impl IntoIterator<Item: AsRef<Path>>) -> Result<Self, Error> {
        let resolve = |path: &Path| {
            let root = path.canonicalize();
            root.and_then(|root| {
                root.is_dir().then_some(root).ok_or(ErrorKind::NotADirectory.into())
            })
            .map_err(|cause| Error::File { path: path.into(), cause })
        };
        roots.into_iter().map(|root| resolve(root.as_ref())).collect::<Result<_, _>>().map(Self)
    }

    /// Accepts an absolute path that leads under a root, or will once it has been created.
    pub(super) fn check(&self, path: &Path) -> Result<(), Outside> {
        let is_inside = |existing: &Path| {
            // A link that leads nowhere exists, and cannot be resolved.
            let resolved = existing.canonicalize().ok()?;
            let mut rest = path.strip_prefix(existing).ok()?.components();
            let descends = rest.all(|part| matches!(part, Component::Normal(_)));
            Some(descends && self.0.iter().any(|root| resolved.starts_with(root)))
        };
        let existing = path.ancestors().find(|ancestor| ancestor.symlink_metadata().is_ok());
        let accepted = path.is_absolute() && existing.and_then(is_inside) == Some(true);
        accepted.then_some(()).ok_or_else(|| Outside(path.into()))
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_path_counts_by_where_it_leads() {
        let folder = tempfile::tempdir().unwrap();
        let at = |name: &str| folder.path().join(name);
        ["root/a", "root-2"].iter().for_each(|name| std::fs::create_dir_all(at(name)).unwrap());
        for (link, target) in [("root/out", "root-2"), ("root/nowhere", "gone"), ("in", "root/a")] {
            symlink(at(target), at(link)).unwrap();
        }
        let roots = Roots::new([at("root")]).unwrap();
        for name in ["root", "root/a/../new/deeper", "in/new", "root/out/../root/a"] {
            assert!(roots.check(&at(name)).is_ok(), "{name}");
        }
        for name in
            ["root-2", "root/..", "root/out/new", "root/nowhere/new", "root/new/../../x", "gone"]
        {
            assert!(roots.check(&at(name)).is_err(), "{name}");
        }
        assert!(Roots::new(["."]).unwrap().check(Path::new("src")).is_err());
    }
}
