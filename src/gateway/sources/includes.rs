//! Finding the files that a config names, also in a copy of its folder.

use std::path::{Component, Path, PathBuf};

use anyhow::Context;

use super::{FileId, MAX_FILES, Sources, read_file};

/// Where the products are installed. A copy of a config must not read this machine's own.
const INSTALLED: [&str; 2] = ["/etc/nginx", "/etc/haproxy"];

impl Sources {
    /// The files that a config names, in sorted order, or `None` if their place does not exist.
    pub fn find(&mut self, written: &str) -> anyhow::Result<Option<Vec<FileId>>> {
        let is_glob = written.contains(['*', '?', '[']);
        let options = glob::MatchOptions {
            require_literal_separator: true,
            require_literal_leading_dot: true,
            ..glob::MatchOptions::new()
        };
        if self.is_dump {
            let path = self.folder.join(written);
            if !is_glob {
                return Ok(self.by_path.get(&path).map(|&id| vec![id]));
            }
            let pattern = glob::Pattern::new(&path.to_string_lossy())?;
            let ids = (0..self.files.len() as u32).map(FileId);
            let matches = |id: &FileId| pattern.matches_path_with(&self.file(*id).path, options);
            return Ok(Some(ids.filter(matches).collect()));
        }
        for (folder, rest) in self.places(Path::new(written), is_glob) {
            let path = folder.join(&rest);
            if !is_glob && (path.is_file() || path.is_symlink()) {
                return Ok(Some(vec![self.load(path)?]));
            }
            let is_plain = |part: &&Path| !part.to_string_lossy().contains(['*', '?', '[']);
            let searched = rest.ancestors().find(is_plain).unwrap_or(Path::new(""));
            if is_glob && Path::new(".").join(&folder).join(searched).is_dir() {
                let folder = PathBuf::from(glob::Pattern::escape(&folder.to_string_lossy()));
                let found = glob::glob_with(&folder.join(rest).to_string_lossy(), options)?;
                let paths: Vec<PathBuf> = found.take(MAX_FILES + 1).collect::<Result<_, _>>()?;
                let files = paths.into_iter().filter(|path| !path.is_dir());
                return files.map(|path| self.load(path).map(Some)).collect();
            }
        }
        Ok(None)
    }

    /// Where to look for a path, best first: each is a folder and the path from there.
    ///
    /// The config may be a copy of `/etc/nginx`, so the ends of an absolute path are tried in its
    /// folder. It may also be one file of `conf.d`, so the folder above is tried too.
    fn places(&self, written: &Path, is_glob: bool) -> Vec<(PathBuf, PathBuf)> {
        let folders = [self.folder.clone(), self.folder.join("..")];
        if written.is_relative() {
            return folders.map(|folder| (folder, written.into())).into();
        }
        let itself = (PathBuf::new(), written.to_owned());
        let own_folder = std::path::absolute(Path::new(".").join(&self.folder)).unwrap_or_default();
        if self.opened.is_none()
            || written.starts_with(&own_folder) && own_folder.parent().is_some()
        {
            return vec![itself];
        }
        let installed = INSTALLED.iter().find(|root| written.starts_with(root));
        let parts: Vec<Component<'_>> = written.components().collect();
        let ends = (1..parts.len()).map(|skipped| parts[skipped..].iter().collect::<PathBuf>());
        // A bare `*.conf` would match the main file, whatever folder the glob was meant for.
        let ends = ends.filter(|end| !is_glob || end.components().count() > 1);
        let below_root = installed.and_then(|root| written.strip_prefix(root).ok());
        let (exact, others): (Vec<_>, Vec<_>) = ends.partition(|end| Some(&**end) == below_root);
        let ([own, above], mut places) = (&folders, Vec::new());
        let mut add = |folder: &PathBuf, ends: &[PathBuf]| {
            places.extend(ends.iter().map(|end| (folder.clone(), end.clone())));
        };
        add(own, &exact);
        add(above, &exact);
        add(own, &others);
        // From the folder above, `nginx/conf.d` could be in another copy beside this one.
        if installed.is_none() {
            add(above, &others);
        }
        if installed.is_none_or(|root| own_folder.starts_with(root)) {
            places.push(itself);
        }
        places
    }

    /// The file that a path stands for. In a copy, an absolute link still leads to the original.
    fn followed(&self, path: PathBuf) -> anyhow::Result<PathBuf> {
        let is_of_original = |target: &PathBuf| {
            let is_installed = INSTALLED.iter().any(|root| target.starts_with(root));
            is_installed || target.is_absolute() && !target.exists()
        };
        let Some(target) = path.read_link().ok().filter(is_of_original) else {
            return Ok(path);
        };
        let places = self.places(&target, false).into_iter();
        let mut copies = places.map(|(folder, rest)| folder.join(rest));
        let copy = copies
            .find(|copy| copy.is_file() && *copy != path && Some(copy) != self.opened.as_ref());
        copy.with_context(|| {
            let [link, target] = [&path, &target].map(|path| path.display());
            format!("{link} is a link to {target}, which is not here. Copy that file in its place")
        })
    }

    fn load(&mut self, path: PathBuf) -> anyhow::Result<FileId> {
        let path = self.followed(path)?;
        if let Some(&id) = self.by_path.get(&path) {
            return Ok(id);
        }
        let bytes = read_file(&path)?;
        let id = self.add_whole(path, bytes);
        self.count_use(id)?;
        Ok(id)
    }
}
