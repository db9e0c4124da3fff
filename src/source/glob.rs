//! Finds input as Hadoop does: by a glob, and perhaps in folders within folders.

use anyhow::{Result, bail};
use glob::Pattern;

use crate::storage::{Entry, Location};

/// The exports and files that a path stands for, by name.
pub fn find_input(pattern: &Location, recursive: bool) -> Result<Vec<Location>> {
    let mut found = matches(pattern)?;
    if is_glob(pattern.name()) {
        found.retain(|(_, entry)| !is_hidden(entry));
    }
    if found.is_empty() {
        bail!("{pattern} does not exist, and matches nothing");
    }
    let mut paths = Vec::new();
    found.reverse();
    while let Some((path, entry)) = found.pop() {
        let inside = if recursive && entry.is_folder { path.list()? } else { Vec::new() };
        // A folder of files stays whole, so that it is checked as an export.
        if inside.iter().any(|entry| entry.is_folder && !is_hidden(entry)) {
            let shown = inside.into_iter().rev().filter(|entry| !is_hidden(entry));
            found.extend(shown.map(|entry| (path.join(&entry.name), entry)));
        } else {
            paths.push(path);
        }
    }
    Ok(paths)
}

fn matches(pattern: &Location) -> Result<Vec<(Location, Entry)>> {
    let exact = |path: Location| anyhow::Ok(path.stat()?.map(|entry| (path, entry)));
    let name = pattern.name();
    let Some(parent) = pattern.parent().filter(|_| is_glob(&pattern.to_string())) else {
        return Ok(Vec::from_iter(exact(pattern.clone())?));
    };
    let globs = alternatives(name).into_iter().map(|name| Pattern::new(&name.replace("[^", "[!")));
    let globs = globs.collect::<Result<Vec<_>, _>>().map_err(|error| usage!("cannot use {pattern}: {error}"))?;
    let mut found = Vec::new();
    for (folder, _) in matches(&parent)?.into_iter().filter(|(_, entry)| entry.is_folder) {
        if is_glob(name) {
            let entries = folder.list()?.into_iter().filter(|entry| globs.iter().any(|glob| glob.matches(&entry.name)));
            found.extend(entries.map(|entry| (folder.join(&entry.name), entry)));
        } else {
            found.extend(exact(folder.join(name))?);
        }
    }
    Ok(found)
}

/// Spells `{a,b}` out, the innermost first.
fn alternatives(name: &str) -> Vec<String> {
    let group = name.split_once('}').and_then(|(head, after)| Some((head.rsplit_once('{')?, after)));
    let Some(((before, choices), after)) = group else { return vec![name.to_owned()] };
    choices.split(',').flat_map(|choice| alternatives(&format!("{before}{choice}{after}"))).collect()
}

fn is_glob(text: &str) -> bool {
    text.contains(['*', '?', '[', '{'])
}

/// Hadoop's readers pass over these.
pub(super) fn is_hidden(entry: &Entry) -> bool {
    entry.name.starts_with(['_', '.'])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn globs_and_folders_are_followed() {
        let folder = tempfile::tempdir().unwrap();
        let root = Location::local(folder.path()).unwrap();
        for file in ["a/1/part", "a/1/_index/part", "a/2/part", "a/_logs/x", "a/loose", "b/1/part", "c/1/part"] {
            let file = root.join(file);
            file.parent().unwrap().create_folder(crate::storage::Access::Private).unwrap();
            file.write(b"").unwrap();
        }
        let found = |pattern: &str, recursive| {
            let paths = find_input(&root.join(pattern), recursive).unwrap();
            paths.iter().map(|path| path.to_string().replace(&format!("{root}/"), "")).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(found("a", false), "a");
        assert_eq!(found("a/*", false), "a/1 a/2 a/loose");
        assert_eq!(found("a", true), "a/1 a/2 a/loose");
        assert_eq!(found("{a,b}/[^2]/part", false), "a/1/part b/1/part");
        assert!(find_input(&root.join("*/3"), false).is_err());
    }
}
