//! Settings under Hadoop's rules.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{variable, xml};

pub(super) const HBASE_SITE: &str = "hbase-site.xml";
const HADOOP_FILES: [&str; 3] = ["core-site.xml", "hadoop-site.xml", "hdfs-site.xml"];
/// Hadoop's own limit for one value.
const MAX_SUBSTITUTIONS: usize = 20;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Configuration {
    pub(super) values: BTreeMap<String, String>,
    finals: BTreeSet<String>,
    pub(super) files: Vec<PathBuf>,
    /// Secrets that the machine which made a plan had, and this one lacks.
    pub(super) lacking: BTreeSet<String>,
}

impl Configuration {
    /// As on HBase's class path, a file in its folder hides the one of the same name in Hadoop's.
    pub(super) fn load_hadoop_files(
        &mut self,
        folder: Option<&Path>,
        variable: &dyn Fn(&str) -> Option<String>,
    ) -> Result<()> {
        let hadoop_home = || variable("HADOOP_HOME").map(|home| Path::new(&home).join("etc/hadoop"));
        let hadoop = variable("HADOOP_CONF_DIR").map(PathBuf::from).or_else(hadoop_home);
        let folders = [folder, hadoop.as_deref()];
        let find = |name| folders.iter().flatten().map(|folder| folder.join(name)).find(|file| file.exists());
        HADOOP_FILES.into_iter().filter_map(find).try_for_each(|file| self.load_file(&file))
    }

    /// The file's values replace earlier ones that are not final.
    pub fn load_file(&mut self, path: &Path) -> Result<()> {
        self.files.extend(std::path::absolute(path));
        xml::read(path, &mut |property| {
            if let Some(value) = property.value.filter(|_| !self.finals.contains(&property.name)) {
                self.values.insert(property.name.clone(), value);
            }
            if property.is_final {
                self.finals.insert(property.name);
            }
        })
    }

    /// Like Hadoop's `-D`, this replaces a final value too.
    pub fn set(&mut self, key: &str, value: &str) {
        self.values.insert(key.trim().to_owned(), value.trim().to_owned());
    }

    pub(super) fn retain(&mut self, keep: impl Fn(&str) -> bool) {
        self.values.retain(|key, _| keep(key));
    }

    /// The value with its variables filled in, unless it is blank. An unknown variable stays as it is written.
    pub fn get(&self, key: &str) -> Result<Option<String>> {
        if self.lacking.contains(key) {
            return Err(usage!(
                "{key} is a secret, so the plan does not hold it: set it in the files of HBASE_CONF_DIR or \
                 HADOOP_CONF_DIR on this machine, or give it the value ${{env.NAME}} and set that variable here"
            ));
        }
        let Some(mut value) = self.values.get(key).cloned() else { return Ok(None) };
        for _ in 0..=MAX_SUBSTITUTIONS {
            let Some((at, text)) = variables(&value).find_map(|(at, name)| Some((at, self.look_up(name)?))) else {
                return Ok(Some(value).filter(|value| !value.is_empty()));
            };
            value.replace_range(at, &text);
        }
        Err(usage!("the setting {key:?} needs more than {MAX_SUBSTITUTIONS} substitutions: does it refer to itself?"))
    }

    /// The keys that start with `prefix`, in order, each with what [`get`](Self::get) gives.
    pub fn with_prefix<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = Result<(&'a str, String)>> {
        let keys = self.values.keys().filter(move |key| key.starts_with(prefix));
        keys.filter_map(|key| Some(self.get(key).transpose()?.map(|value| (key.as_str(), value))))
    }

    fn look_up(&self, name: &str) -> Option<String> {
        match name.strip_prefix("env.") {
            Some(name) => match (name.split_once(":-"), name.split_once('-')) {
                (Some((name, default)), _) => variable(name).or(Some(default.to_owned())),
                (_, Some((name, default))) => std::env::var(name).ok().or(Some(default.to_owned())),
                _ => std::env::var(name).ok(),
            },
            // The Java system properties that configurations commonly refer to.
            None if name == "user.name" => whoami::username().ok(),
            None if name == "user.home" => variable("HOME"),
            None => self.values.get(name).cloned(),
        }
    }
}

/// Each innermost `${name}`, with its place.
fn variables(text: &str) -> impl Iterator<Item = (Range<usize>, &str)> {
    text.match_indices("${").filter_map(|(start, _)| {
        let rest = &text[start + 2..];
        let (name, after) = rest.split_at(rest.find(['}', '$', ' '])?);
        after.starts_with('}').then_some((start..start + name.len() + 3, name))
    })
}

/// Values may be secrets.
impl fmt::Debug for Configuration {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_set().entries(self.values.keys()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Loads the first of the files.
    fn load(files: &[(&str, &str)]) -> Result<Configuration> {
        let folder = tempfile::tempdir()?;
        for (name, body) in files {
            let root = "<configuration xmlns:xi='http://www.w3.org/2001/XInclude'>";
            std::fs::write(
                folder.path().join(name),
                format!("\u{FEFF}<?xml version='1.0'?>\r\n{root}{body}</configuration>"),
            )?;
        }
        let mut configuration = Configuration::default();
        configuration.load_file(&folder.path().join(files[0].0))?;
        Ok(configuration)
    }

    fn text(configuration: &Configuration) -> String {
        let pairs = configuration.with_prefix("").map(Result::unwrap);
        pairs.map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn later_values_win_unless_empty_or_after_a_final_one() {
        let first = "<property><name> a </name><value>\n 1<!-- 2 -->3 </value><final>true</final></property>
            <property name='b' value='1'/> <property name='c' value='1'/> <xi:include href='more.xml'/>
            <xi:include href='absent.xml'><xi:fallback><property name='d' value='4'/></xi:fallback></xi:include>";
        let more = "<property name='a' value='2'/><property name='b' value='2'/>
            <property><name>c</name><value/></property>";
        assert_eq!(text(&load(&[("site.xml", first), ("more.xml", more)]).unwrap()), "a=13 b=2 c=1 d=4");
    }

    #[test]
    fn variables_are_filled_in() {
        let mut configuration = Configuration::default();
        for (key, value) in
            [("a", "${unknown}/${x.${b}}"), ("b", "${env.HFERRY_UNSET:-1}"), ("x.1", "${env.CARGO_PKG_NAME}")]
        {
            configuration.set(key, value);
        }
        assert_eq!(text(&configuration), "a=${unknown}/hferry b=1 x.1=hferry");
        configuration.set("b", "${a}");
        assert!(configuration.get("a").unwrap_err().to_string().contains("refer to itself"));
        assert_eq!(format!("{configuration:?}"), r#"{"a", "b", "x.1"}"#);
    }

    #[test]
    fn errors_name_the_file() {
        for (body, cause) in [
            ("<property>", "not well-formed"),
            (&*("<configuration>".repeat(50_000) + &"</configuration>".repeat(50_000)), "10 deep"),
            ("<xi:include href='site.xml'/>", "include itself"),
            ("<xi:include href='absent.xml'/>", "absent.xml"),
            ("<xi:include href='http://127.0.0.1/a.xml'/>", "only local files"),
        ] {
            let error = format!("{:#}", load(&[("site.xml", body)]).unwrap_err());
            assert!(error.contains("site.xml") && error.contains(cause), "{error}");
        }
    }
}
