//! HDFS.

use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::sync::{Arc, Once, OnceLock, Weak};
use std::time::{Duration, Instant};

use bytes::Bytes;
use hdfs_native::client::FileStatus;
use hdfs_native::file::{FileReader, FileWriter};
use hdfs_native::{Client, HdfsError, WriteOptions};
use parking_lot::Mutex;

use super::data_nodes::DataNodes;
use super::name_nodes::{NameNodes, summary};
use super::{Access, DelegationToken, Entry, ReadAt, Storage, Upload};
use crate::runtime::block_on;

const CHUNK: usize = 256 << 10;
/// Far less than the day for which a delegation token lasts by default.
const TOKEN_USE: Duration = Duration::from_secs(600);
/// In seconds. A recovery begins with a data node's next heartbeat, and asking too soon can start it anew.
const RECOVERY_PAUSES: [u64; 5] = [4, 8, 16, 32, 0];

pub struct Hdfs {
    name_nodes: Arc<NameNodes>,
    /// If they have to be checked.
    data_nodes: Option<Arc<DataNodes>>,
    client: OnceLock<Result<Client, String>>,
    /// With the time at which it was issued.
    token: Mutex<Option<(Instant, Option<DelegationToken>)>>,
}

impl Hdfs {
    /// All paths on one file system share a client, which connects when it is first used.
    pub fn shared(name_nodes: NameNodes) -> Arc<Hdfs> {
        static IN_USE: Mutex<Vec<Weak<Hdfs>>> = Mutex::new(Vec::new());
        let mut in_use = IN_USE.lock();
        in_use.retain(|hdfs| hdfs.strong_count() > 0);
        let found = in_use.iter().filter_map(Weak::upgrade).find(|hdfs| *hdfs.name_nodes == name_nodes);
        found.unwrap_or_else(|| {
            let name_nodes = Arc::new(name_nodes);
            let data_nodes = DataNodes::new(name_nodes.clone()).map(Arc::new);
            let hdfs = Arc::new(Hdfs { name_nodes, data_nodes, client: OnceLock::new(), token: Mutex::default() });
            in_use.push(Arc::downgrade(&hdfs));
            hdfs
        })
    }

    fn call<T>(&self, call: impl AsyncFnOnce(&Client) -> hdfs_native::Result<T>) -> io::Result<T> {
        let client = self.client.get_or_init(|| self.name_nodes.connect());
        wait(call(client.as_ref().map_err(|cause| io::Error::new(ErrorKind::NotConnected, cause.clone()))?))
    }
}

fn wait<T>(call: impl Future<Output = hdfs_native::Result<T>>) -> io::Result<T> {
    block_on(call).map_err(|error| {
        let text = summary(&error);
        match error {
            HdfsError::FileNotFound(_) => io::Error::new(ErrorKind::NotFound, text),
            HdfsError::AlreadyExists(_) => io::Error::new(ErrorKind::AlreadyExists, text),
            // The name node reports a path that leads through a file as a refusal.
            HdfsError::PermissionDenied(_) if text.contains("is not a directory") => {
                io::Error::new(ErrorKind::NotADirectory, text)
            }
            HdfsError::PermissionDenied(_) => io::Error::new(
                ErrorKind::PermissionDenied,
                format!("{text}; grant that access, or give another --user"),
            ),
            HdfsError::ChecksumError => io::Error::new(ErrorKind::InvalidData, crate::model::Fault::Damaged(text)),
            _ => io::Error::other(text),
        }
    })
}

impl Storage for Hdfs {
    fn prefix(&self) -> &str {
        &self.name_nodes.uri
    }

    fn name_nodes(&self) -> Option<&NameNodes> {
        Some(&self.name_nodes)
    }

    fn delegation_token(&self) -> io::Result<Option<DelegationToken>> {
        let mut held = self.token.lock();
        held.take_if(|(issued, _)| issued.elapsed() > TOKEN_USE);
        if held.is_none() && self.name_nodes.identity.is_some() {
            // Without a renewer, nobody can extend its life.
            *held = Some((Instant::now(), self.call(async |client| client.get_delegation_tokens("").await)?.pop()));
        }
        Ok(held.as_ref().and_then(|(_, token)| token.clone()))
    }

    fn stat(&self, path: &str) -> io::Result<Option<Entry>> {
        super::if_present(self.call(async |client| client.get_file_info(path).await).map(entry))
    }

    fn list(&self, path: &str) -> io::Result<Vec<Entry>> {
        match self.call(async |client| client.list_status(path, false).await)? {
            // The listing of a file is that file.
            found if found.first().is_some_and(|first| first.path == path) => Err(ErrorKind::NotADirectory.into()),
            found => Ok(found.into_iter().map(entry).collect()),
        }
    }

    fn open(&self, path: &str) -> io::Result<Box<dyn ReadAt>> {
        let file = self.call(async |client| client.read(path).await)?;
        self.data_nodes.iter().try_for_each(|nodes| nodes.check_for_reading(path, file.length()))?;
        Ok(Box::new(file))
    }

    fn create(&self, path: &str, access: Access) -> io::Result<Box<dyn Upload>> {
        self.call(async |client| {
            let options = WriteOptions::default().permission(access.mode(false)).create_parent(false);
            let file = client.create(path, options).await?;
            if access != Access::Private {
                client.set_permission(path, access.mode(false)).await?;
            }
            let block = client.get_file_info(path).await?.blocksize.filter(|size| *size > 0).unwrap_or(u64::MAX);
            let (client, data_nodes, path, buffer) =
                (client.clone(), self.data_nodes.clone(), path.to_owned(), Vec::new());
            Ok(Box::new(HdfsUpload { client, data_nodes, path, file, length: 0, buffer, block, left_in_block: block })
                as Box<dyn Upload>)
        })
    }

    fn create_folder(&self, path: &str, access: Access) -> io::Result<()> {
        if self.stat(path)?.is_some_and(|found| found.is_folder) {
            return Ok(());
        }
        // Parents that the name node adds by itself would not get our mode.
        if let Some(parent) = Path::new(path).parent().and_then(Path::to_str) {
            self.create_folder(parent, access)?;
        }
        self.call(async |client| {
            client.mkdirs(path, access.mode(true), false).await?;
            if access != Access::Private { client.set_permission(path, access.mode(true)).await } else { Ok(()) }
        })
    }

    fn remove(&self, path: &str) -> io::Result<()> {
        super::if_present(self.call(async |client| client.delete(path, true).await)).map(drop)
    }
}

fn entry(status: FileStatus) -> Entry {
    Entry {
        name: status.path.rsplit('/').next().unwrap_or_default().to_owned(),
        is_folder: status.isdir,
        length: status.length as u64,
        modified: status.modification_time as i64,
    }
}

impl ReadAt for FileReader {
    fn length(&self) -> u64 {
        self.file_length() as u64
    }

    fn read_at(&self, offset: u64, length: usize) -> io::Result<Bytes> {
        let bytes = if length == 0 { Bytes::new() } else { wait(self.read_range(offset as usize, length))? };
        if bytes.len() == length { Ok(bytes) } else { Err(ErrorKind::UnexpectedEof.into()) }
    }
}

/// Data nodes sync only the block that is open, so each is synced before the next begins.
struct HdfsUpload {
    client: Client,
    data_nodes: Option<Arc<DataNodes>>,
    path: String,
    file: FileWriter,
    length: usize,
    /// Never reaches past the end of the block.
    buffer: Vec<u8>,
    block: u64,
    left_in_block: u64,
}

impl HdfsUpload {
    fn send(&mut self) -> io::Result<()> {
        let mut bytes = Bytes::from(std::mem::take(&mut self.buffer));
        let begins_block = !bytes.is_empty() && self.block - self.left_in_block == bytes.len() as u64;
        if let Some(nodes) = self.data_nodes.as_ref().filter(|_| begins_block) {
            // This has the name node choose the block's nodes, and is too little to be sent yet.
            wait(self.file.write_bytes(bytes.split_to(1)))?;
            nodes.check_for_writing(&self.path)?;
        }
        wait(self.file.write_bytes(bytes)).map(drop)
    }

    /// With SASL a data node can hang up before the client has sent an empty frame that ends the last packet, and
    /// the client takes that for a failure. All bytes are synced by then, so the name node can close the file.
    async fn close_by_recovery(&self) -> hdfs_native::Result<bool> {
        for pause in RECOVERY_PAUSES {
            if self.client.recover_lease(&self.path).await? {
                return Ok(self.client.get_file_info(&self.path).await?.length == self.length);
            }
            tokio::time::sleep(Duration::from_secs(pause)).await;
        }
        Ok(false)
    }

    fn sync(&mut self) -> io::Result<()> {
        static WARNING: Once = Once::new();
        self.send()?;
        wait(async {
            match self.file.hsync().await {
                Err(HdfsError::OperationFailed(cause)) if cause.contains("erasure-coded") => {
                    WARNING.call_once(|| {
                        tracing::warn!(
                            "HDFS cannot sync erasure-coded files: a power cut on several data nodes at once could \
                             lose the newest data. A replicated folder has no such gap."
                        );
                    });
                    Ok(())
                }
                synced => synced,
            }
        })
    }
}

impl Write for HdfsUpload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.left_in_block == 0 {
            self.sync()?;
            self.left_in_block = self.block;
        } else if self.buffer.len() == CHUNK {
            self.send()?;
        }
        let length = self.left_in_block.min(bytes.len().min(CHUNK - self.buffer.len()) as u64) as usize;
        self.buffer.reserve_exact(CHUNK - self.buffer.len());
        self.buffer.extend_from_slice(&bytes[..length]);
        (self.left_in_block, self.length) = (self.left_in_block - length as u64, self.length + length);
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Upload for HdfsUpload {
    fn commit(mut self: Box<Self>) -> io::Result<()> {
        self.sync()?;
        wait(async {
            match self.file.close().await {
                Err(HdfsError::DataTransferError(_)) if self.close_by_recovery().await? => Ok(()),
                closed => closed,
            }
        })
    }
}
