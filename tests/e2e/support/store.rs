//! The shared object stores, on loopback. Each starts when first needed.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;

use hferry::internal::{Location, Site};

use super::{Hferry, unique};

pub fn s3() -> &'static Store {
    static STORE: LazyLock<Store> = LazyLock::new(|| Store::shared("s3", "s3://backups"));
    &STORE
}

pub fn azure() -> &'static Store {
    static STORE: LazyLock<Store> =
        LazyLock::new(|| Store::shared("azure", "abfs://backups@local.dfs.core.windows.net"));
    &STORE
}

pub struct Store {
    dir: PathBuf,
    root: &'static str,
    /// The endpoint and the keys.
    variables: Vec<(String, String)>,
}

fn script(command: &str, dir: &Path, arguments: &str) -> Output {
    let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/store"));
    script.arg(command).arg(dir).args(arguments.split_whitespace()).output().unwrap()
}

#[track_caller]
fn printed(output: Output) -> String {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

impl Store {
    fn shared(kind: &str, root: &'static str) -> Store {
        let dir = Path::new(&std::env::var_os("HFERRY_SERVERS").expect("run these tests with scripts/test")).join(kind);
        if !script("env", &dir, "").status.success() {
            printed(script(kind, &dir, "auto"));
        }
        let lines = printed(script("env", &dir, ""));
        let pairs = lines.lines().map(|line| line.split_once('=').unwrap());
        Store { dir, root, variables: pairs.map(|(name, value)| (name.into(), value.into())).collect() }
    }

    /// A new folder's URI, and its path for [`Self::rclone`].
    pub fn folder(&self) -> (String, String) {
        let name = unique("d");
        (format!("{}/{name}", self.root), format!("store:backups/{name}"))
    }

    /// Gives the binary the endpoint and the keys, by the environment.
    pub fn admit(&self, hferry: Hferry) -> Hferry {
        self.variables.iter().fold(hferry, |hferry, (name, value)| hferry.env(name, value))
    }

    /// A path that has the endpoint and the keys from Hadoop's settings.
    pub fn location(&self, uri: &str) -> Location {
        let mut site = Site::default();
        site.configuration.set("fs.azure.always.use.https", "false");
        for (name, value) in &self.variables {
            let (key, value) = match name.as_str() {
                "AWS_ENDPOINT_URL_S3" => ("fs.s3a.endpoint", &**value),
                "AWS_ACCESS_KEY_ID" => ("fs.s3a.access.key", &**value),
                "AWS_SECRET_ACCESS_KEY" => ("fs.s3a.bucket.backups.secret.key", &**value),
                "AZURE_STORAGE_ENDPOINT" => ("fs.azure.abfs.endpoint", value.split('/').nth(2).unwrap()),
                _ => ("fs.azure.account.key.local.dfs.core.windows.net", &**value),
            };
            site.configuration.set(key, value);
        }
        Location::parse(uri, &site).unwrap()
    }

    /// Another client than ours, which must succeed.
    #[track_caller]
    pub fn rclone(&self, arguments: impl AsRef<str>) -> String {
        printed(script("rclone", &self.dir, arguments.as_ref()))
    }

    /// Whether S3 keeps the parts of an upload below this folder that was neither finished nor aborted.
    pub fn has_open_upload(&self, folder: &Location) -> bool {
        self.rclone("backend list-multipart-uploads store:backups").contains(folder.name())
    }
}
