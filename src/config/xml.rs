//! The properties in one of Hadoop's XML files and in those that it includes.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result};
use roxmltree::{Document, Node, ParsingOptions};

const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_DEPTH: usize = 10;

pub struct Property {
    pub name: String,
    pub value: Option<String>,
    pub is_final: bool,
}

pub fn read(path: &Path, found: &mut impl FnMut(Property)) -> Result<()> {
    read_nested(path, 0, found)
}

fn read_nested(path: &Path, depth: usize, found: &mut impl FnMut(Property)) -> Result<()> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(|error| usage!("cannot read {path:?}: {error}"))? as u64 > MAX_FILE_BYTES {
        return Err(usage!("{path:?} is over the limit of {} MiB for a configuration file", MAX_FILE_BYTES >> 20));
    }
    let text = String::from_utf8_lossy(&bytes);
    let document = Document::parse_with_options(&text, ParsingOptions { allow_dtd: true, ..Default::default() })
        .map_err(|error| usage!("{path:?} is not well-formed XML in UTF-8: {error}"))?;
    if !matches!(document.root_element().tag_name().name(), "configuration" | "property") {
        return Err(usage!("{path:?} is no Hadoop configuration: it does not start with <configuration>"));
    }
    read_children(document.root(), path, depth, found)
}

fn read_children(parent: Node, path: &Path, depth: usize, found: &mut impl FnMut(Property)) -> Result<()> {
    if depth > MAX_DEPTH {
        return Err(usage!("configurations nest more than {MAX_DEPTH} deep at {path:?}: does it include itself?"));
    }
    for node in parent.children() {
        match node.tag_name().name() {
            "configuration" => read_children(node, path, depth + usize::from(!parent.is_root()), found)?,
            "include" => include(node, path, depth, found)?,
            "property" => {
                if let Some(name) = field(node, "name") {
                    let is_final = field(node, "final").is_some_and(|text| text == "true");
                    found(Property { name, value: field(node, "value"), is_final });
                }
            }
            _ => {}
        }
    }
    Ok(())
}

fn include(node: Node, path: &Path, depth: usize, found: &mut impl FnMut(Property)) -> Result<()> {
    let href = node.attribute("href").ok_or_else(|| usage!("{path:?} has an include without href"))?;
    let local = href.strip_prefix("file://").or(href.strip_prefix("file:")).unwrap_or(href);
    if local.contains("://") {
        return Err(usage!("{path:?} includes {href:?}, but only local files can be included"));
    }
    let included = path.parent().unwrap_or(path).join(local);
    match child(node, "fallback") {
        Some(fallback) if !included.exists() => read_children(fallback, path, depth + 1, found),
        _ if depth > 0 => read_nested(&included, depth + 1, found),
        _ => read_nested(&included, 1, found).with_context(|| format!("cannot follow an include in {path:?}")),
    }
}

fn child<'a, 'input>(parent: Node<'a, 'input>, name: &str) -> Option<Node<'a, 'input>> {
    parent.children().rfind(|node| node.tag_name().name() == name)
}

/// A child element's text, or else an attribute. A comment may cut the text into pieces.
fn field(property: Node, name: &str) -> Option<String> {
    let text: String = match child(property, name) {
        Some(element) => element.children().filter(Node::is_text).filter_map(|node| node.text()).collect(),
        None => property.attribute(name)?.to_owned(),
    };
    (!text.is_empty()).then(|| text.trim().to_owned())
}
