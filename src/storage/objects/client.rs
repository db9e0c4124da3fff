//! The connection to one bucket: a quick first contact, then patient requests.

use std::io::{self, ErrorKind};
use std::str::FromStr;
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::Duration;

use object_store::aws::AmazonS3Builder;
use object_store::azure::MicrosoftAzureBuilder;
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::multipart::MultipartStore;
use object_store::path::Path;
use object_store::{ClientOptions, ObjectStore, ObjectStoreExt, RetryConfig};
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};

use super::failure::explain;
use super::settings::{Provider, Settings};
use crate::model::Fault;
use crate::runtime::{Budget, Reservation, Stop, block_on};
use crate::storage::if_present;

const FIRST_CONTACT: Duration = Duration::from_secs(10);
/// The library's 30 seconds cover the whole body, which is too little for parts side by side on a slow line.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(300);
/// A job that is to stop still writes its last checkpoint and aborts its uploads.
const GRACE: Duration = Duration::from_secs(5);

/// What object stores may spend. Paths are made before their job, so this belongs to the process.
pub struct Allowance {
    pub budget: Budget,
    pub retry_for: Duration,
}

static ALLOWANCE: LazyLock<Mutex<Allowance>> =
    LazyLock::new(|| Mutex::new(Allowance { budget: Budget::new(32 << 20), retry_for: Duration::from_secs(60) }));
/// Of the command line alone: a program may run several jobs, and one that fails must not stop the others.
static STOP: OnceLock<Stop> = OnceLock::new();

impl Allowance {
    pub fn grant(self) {
        *ALLOWANCE.lock() = self;
    }

    /// Ends calls that take long once this is raised.
    pub fn until(stop: &Stop) {
        STOP.get_or_init(|| stop.clone());
    }

    pub(super) fn try_reserve(bytes: usize) -> Option<Reservation> {
        ALLOWANCE.lock().budget.try_reserve(bytes)
    }
}

pub trait Store: ObjectStore + MultipartStore + PaginatedListStore {}
impl<T: ObjectStore + MultipartStore + PaginatedListStore> Store for T {}

pub struct Client {
    settings: Settings,
    first: Path,
    contact: OnceLock<Result<(), String>>,
    /// With the time for which it retries.
    store: Mutex<Option<(Duration, Arc<dyn Store>)>>,
}

impl Client {
    pub fn new(settings: Settings, first: Path) -> Client {
        Client { settings, first, contact: OnceLock::new(), store: Mutex::default() }
    }

    pub fn call<T>(&self, call: impl AsyncFnOnce(&dyn Store) -> object_store::Result<T>) -> io::Result<T> {
        let store = self.store()?;
        let stopped = async {
            sleep(GRACE).await;
            while STOP.get().is_none_or(|stop| stop.check().is_ok()) {
                sleep(GRACE).await;
            }
        };
        block_on(async {
            tokio::select! {
                result = call(&*store) => result.map_err(|error| explain(&error, &self.settings)),
                () = stopped => Err(io::Error::other(Fault::Interrupted)),
            }
        })
    }

    /// A missing object is no error.
    pub fn delete(&self, key: &Path) -> io::Result<()> {
        // Azure's refusal to delete what is not there has no kind of its own.
        let is_absent = || matches!(if_present(self.call(async |store| store.head(key).await)), Ok(None));
        self.call(async |store| store.delete(key).await).or_else(|error| if is_absent() { Ok(()) } else { Err(error) })
    }

    fn store(&self) -> io::Result<Arc<dyn Store>> {
        let contact = self.contact.get_or_init(|| self.first_contact().map_err(|error| error.to_string()));
        contact.clone().map_err(|cause| io::Error::new(ErrorKind::NotConnected, cause))?;
        let (retry_timeout, mut store) = (ALLOWANCE.lock().retry_for, self.store.lock());
        if let Some((_, store)) = store.as_ref().filter(|(built_for, _)| *built_for == retry_timeout) {
            return Ok(store.clone());
        }
        let built = self.build(RetryConfig { max_retries: usize::MAX, retry_timeout, ..Default::default() });
        Ok(store.insert((retry_timeout, built.map_err(|error| explain(&error, &self.settings))?)).1.clone())
    }

    /// Only a listing tells a missing bucket from a missing object, and says why it is refused.
    fn first_contact(&self) -> io::Result<()> {
        let explained = |error| explain(&error, &self.settings);
        let impatient = self.build(RetryConfig { max_retries: 3, ..Default::default() }).map_err(explained)?;
        let answer = block_on(async { timeout(FIRST_CONTACT, has_entries(&*impatient, &self.first)).await });
        let silence = |_| io::Error::other(format!("cannot reach {}: no answer in {FIRST_CONTACT:?}", self.settings));
        answer.map_err(silence)?.map(drop).map_err(explained)
    }

    fn build(&self, retry: RetryConfig) -> object_store::Result<Arc<dyn Store>> {
        let settings = &self.settings;
        // Google's endpoint may be named in a key file.
        let is_plain = settings.provider == Provider::Google
            || settings.endpoint().is_some_and(|endpoint| endpoint.starts_with("http://"));
        let options = ClientOptions::new().with_timeout(REQUEST_TIMEOUT).with_allow_http(is_plain);
        // The three builders have the same methods, but no trait in common.
        macro_rules! build {
            ($builder:ty) => {{
                let builder = <$builder>::new().with_client_options(options).with_retry(retry);
                Arc::new(known(settings).fold(builder, |to, (key, value)| to.with_config(key, value)).build()?)
            }};
        }
        Ok(match settings.provider {
            Provider::S3 => build!(AmazonS3Builder),
            Provider::Google => build!(GoogleCloudStorageBuilder),
            Provider::Azure => build!(MicrosoftAzureBuilder),
        })
    }
}

fn known<Key: FromStr>(settings: &Settings) -> impl Iterator<Item = (Key, &str)> {
    settings.values.iter().filter_map(|(name, value)| Some((name.parse().ok()?, value.as_str())))
}

pub async fn has_entries(store: &dyn Store, folder: &Path) -> object_store::Result<bool> {
    let prefix = (!folder.as_ref().is_empty()).then(|| format!("{folder}/"));
    let mut options = PaginatedListOptions { max_keys: Some(2), delimiter: Some("/".into()), ..Default::default() };
    // A page may be empty and still not be the last.
    loop {
        let page = store.list_paginated(prefix.as_deref(), options.clone()).await?;
        let found = !(page.result.objects.is_empty() && page.result.common_prefixes.is_empty());
        options.page_token = page.page_token.filter(|token| !token.is_empty());
        if found || options.page_token.is_none() {
            return Ok(found);
        }
    }
}
