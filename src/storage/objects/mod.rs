//! Object stores: S3, Google Cloud Storage and Azure. A folder there is only the start of some objects' names.

mod client;
mod download;
mod failure;
mod settings;
mod upload;

use std::collections::HashSet;
use std::io::{self, ErrorKind};
use std::sync::Arc;

use anyhow::Result;
pub use client::Allowance;
use client::Client;
use download::Download;
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::path::Path;
use object_store::{Attribute, GetOptions, ListResult, ObjectMeta};
use parking_lot::Mutex;
use settings::Settings;
pub use settings::{Provider, is_secret};
use upload::ObjectUpload;

use super::{Access, Entry, ReadAt, Storage, Upload, if_present};
use crate::config::Site;

pub struct Bucket {
    prefix: String,
    client: Arc<Client>,
    /// The folders that we were asked to create, which the store shows only once they hold something.
    folders: Mutex<HashSet<Path>>,
}

impl Bucket {
    /// Access is tried on `path` alone, because a policy may allow no more than that.
    pub fn new(provider: Provider, scheme: &str, authority: &str, path: &str, site: &Site) -> Result<Bucket> {
        // A user who put a secret into the URI must not find it in the log.
        if !provider.is_authority(authority) || path.contains('?') && path.contains("sig=") {
            let form = provider.authority_form();
            return Err(usage!("write the path as {scheme}://{form}/PATH; keys belong in the environment, not in it"));
        }
        let prefix = format!("{scheme}://{authority}");
        let variables = std::env::vars_os();
        let variables = variables.filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let settings = Settings::gather(provider, scheme, authority, &site.configuration, variables)?;
        let first = key(path).map_err(|_| usage!("{path:?} holds a control character, which {prefix} cannot store"))?;
        Ok(Bucket { prefix, client: Arc::new(Client::new(settings, first)), folders: Mutex::default() })
    }

    /// The object of that name, unless it only stands for a folder, as in Azure's hierarchical accounts.
    fn object(&self, key: &Path) -> io::Result<Option<ObjectMeta>> {
        if key.as_ref().is_empty() {
            return Ok(None);
        }
        let head = GetOptions { head: true, ..Default::default() };
        let found = if_present(self.client.call(async |store| store.get_opts(key, head).await))?;
        let folder_mark = Attribute::Metadata("hdi_isfolder".into());
        Ok(found.filter(|found| found.attributes.get(&folder_mark).is_none()).map(|found| found.meta))
    }

    fn is_folder(&self, key: &Path) -> io::Result<bool> {
        let has_entries = self.client.call(async |store| client::has_entries(store, key).await)?;
        Ok(has_entries || key.as_ref().is_empty() || self.folders.lock().contains(key))
    }

    fn children(&self, folder: &Path) -> io::Result<ListResult> {
        let mut found = self.client.call(async |store| store.list_with_delimiter(Some(folder)).await)?;
        // Hadoop marks a folder by an empty object with its name and a slash.
        found.objects.retain(|object| object.location != *folder);
        Ok(found)
    }

    fn remove_folder(&self, folder: &Path) -> io::Result<()> {
        let ListResult { common_prefixes, objects, .. } = self.children(folder)?;
        let keys = stream::iter(objects.into_iter().map(|object| Ok(object.location))).boxed();
        self.client.call(async |store| store.delete_stream(keys).try_for_each(async |_| Ok(())).await)?;
        common_prefixes.iter().try_for_each(|inner| self.remove_folder(inner))?;
        // Some servers do keep folders.
        if folder.as_ref().is_empty() { Ok(()) } else { self.client.delete(folder) }
    }
}

impl Storage for Bucket {
    fn prefix(&self) -> &str {
        &self.prefix
    }

    fn stat(&self, path: &str) -> io::Result<Option<Entry>> {
        let key = key(path)?;
        match self.object(&key)? {
            Some(object) if object.size > 0 => Ok(Some(file_entry(&object))),
            _ if self.is_folder(&key)? => Ok(Some(folder_entry(&key))),
            empty => Ok(empty.as_ref().map(file_entry)),
        }
    }

    fn list(&self, path: &str) -> io::Result<Vec<Entry>> {
        let ListResult { common_prefixes, objects, .. } = self.children(&key(path)?)?;
        let entries: Vec<_> = common_prefixes.iter().map(folder_entry).chain(objects.iter().map(file_entry)).collect();
        if entries.is_empty() && !self.stat(path)?.ok_or(ErrorKind::NotFound)?.is_folder {
            return Err(ErrorKind::NotADirectory.into());
        }
        Ok(entries)
    }

    fn open(&self, path: &str) -> io::Result<Box<dyn ReadAt>> {
        let object = self.object(&key(path)?)?.ok_or(ErrorKind::NotFound)?;
        Ok(Box::new(Download::new(self.client.clone(), object)))
    }

    fn create(&self, path: &str, _: Access) -> io::Result<Box<dyn Upload>> {
        let key = key(path)?;
        match self.object(&key)? {
            Some(_) => Err(ErrorKind::AlreadyExists.into()),
            None => Ok(Box::new(ObjectUpload::new(self.client.clone(), key))),
        }
    }

    fn create_folder(&self, path: &str, _: Access) -> io::Result<()> {
        if self.stat(path)?.is_some_and(|found| !found.is_folder) {
            return Err(ErrorKind::AlreadyExists.into());
        }
        let ends = path.match_indices('/').map(|(at, _)| at).chain([path.len()]);
        self.folders.lock().extend(ends.filter_map(|end| key(&path[..end]).ok()));
        Ok(())
    }

    fn remove(&self, path: &str) -> io::Result<()> {
        let key = key(path)?;
        self.folders.lock().retain(|folder| !folder.prefix_matches(&key));
        match self.object(&key)? {
            Some(object) if object.size > 0 => upload::remove(&self.client, &object),
            _ => self.remove_folder(&key),
        }
    }
}

fn key(path: &str) -> io::Result<Path> {
    Path::parse(path).map_err(|error| io::Error::new(ErrorKind::InvalidFilename, error))
}

fn folder_entry(key: &Path) -> Entry {
    Entry { name: key.filename().unwrap_or_default().to_owned(), is_folder: true, length: 0, modified: 0 }
}

fn file_entry(object: &ObjectMeta) -> Entry {
    // A listing may give milliseconds where a look at the object gives seconds.
    let modified = object.last_modified.timestamp() * 1000;
    Entry { is_folder: false, length: object.size, modified, ..folder_entry(&object.location) }
}
