//! One contract for every file system, and what is particular to HDFS.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use hferry::internal::{Access, Fault, Location, Site, Stream, block_on};

use crate::support::{Scratch, Server, azure, cluster, now_ms, s3, unique};

const MIB: usize = 1 << 20;

fn pattern(length: usize) -> Vec<u8> {
    let mut bytes = Vec::from_iter(0..251).repeat(length / 251 + 1);
    bytes.truncate(length);
    bytes
}

fn contents(file: &Location) -> Vec<u8> {
    let mut bytes = Vec::new();
    Stream::new(&file.open().unwrap(), 0).read_to_end(&mut bytes).unwrap();
    bytes
}

fn kind<T>(result: anyhow::Result<T>) -> ErrorKind {
    result.err().unwrap().downcast_ref::<std::io::Error>().unwrap().kind()
}

fn message<T>(result: anyhow::Result<T>) -> String {
    format!("{:#}", result.err().unwrap())
}

/// `root` does not exist yet.
fn contract(root: &Location) {
    assert_eq!(root.stat().unwrap(), None);
    assert_eq!(kind(root.list()), ErrorKind::NotFound);
    assert_eq!(kind(root.open()), ErrorKind::NotFound);
    root.remove().unwrap();

    let folder = root.join("a b%20é#*");
    folder.create_folder(Access::Private).unwrap();
    folder.create_folder(Access::Open).unwrap();
    assert_eq!(folder.list().unwrap(), []);
    assert!(folder.open().is_err());

    let lengths = [0, 1, 513, MIB - 1, MIB, MIB + 1, 2 * MIB, 3 * MIB + 77, 10 * MIB, 31 * MIB + 1];
    for (number, length) in lengths.into_iter().enumerate() {
        let (file, bytes) = (folder.join(&number.to_string()), pattern(length));
        let mut upload = file.create(Access::Private).unwrap();
        bytes.chunks(1 + length / 7).for_each(|chunk| upload.write_all(chunk).unwrap());
        upload.commit().unwrap();
        assert!(contents(&file) == bytes, "{length}");
        let reader = file.open().unwrap();
        assert!(reader.read_at(length as u64 / 3, length / 2).unwrap() == bytes[length / 3..][..length / 2]);
        assert!(reader.read_at(length as u64, 0).unwrap().is_empty());
        assert!(matches!(Fault::of(&reader.read_at(length as u64, 1).unwrap_err()), Some(Fault::Damaged(_))));
    }
    let entries = folder.list().unwrap();
    assert_eq!(entries.iter().map(|entry| entry.length as usize).collect::<Vec<_>>(), lengths);
    assert!(entries.iter().all(|entry| !entry.is_folder && now_ms().abs_diff(entry.modified as u64) < 600_000));
    assert!(matches!(&root.list().unwrap()[..], [entry] if entry.is_folder && entry.name == folder.name()));

    let file = folder.join("1");
    assert_eq!(kind(file.create(Access::Private)), ErrorKind::AlreadyExists);
    assert_eq!(file.stat().unwrap().as_ref(), entries.get(1));
    assert_eq!(kind(file.write(b"other")), ErrorKind::AlreadyExists);
    assert_eq!(contents(&file), [0]);
    assert_eq!(kind(file.list()), ErrorKind::NotADirectory);
    assert_eq!(file.join("below").stat().unwrap(), None);
    assert!(file.create_folder(Access::Private).is_err());

    let abandoned = root.join("abandoned");
    abandoned.create(Access::Private).unwrap().write_all(&pattern(6 * MIB)).unwrap();
    abandoned.remove().unwrap();
    abandoned.write(b"again").unwrap();
    assert_eq!(contents(&abandoned), b"again");

    root.remove().unwrap();
    assert_eq!(root.stat().unwrap(), None);
}

/// What object stores lack. `mode` asks the file system by another way than ours.
fn contract_of_folders_and_modes(root: &Location, mode: impl Fn(&Location) -> u32) {
    contract(root);
    let (folder, file) = (root.join("folder"), root.join("folder/file"));
    assert_eq!(kind(file.create(Access::Private)), ErrorKind::NotFound);
    folder.create_folder(Access::Private).unwrap();
    folder.create_folder(Access::Open).unwrap();
    file.write(b"").unwrap();
    let open = root.join("open/inner");
    open.create_folder(Access::Open).unwrap();
    open.join("file").create(Access::Open).unwrap().commit().unwrap();
    assert_eq!([&open.parent().unwrap(), &open, &open.join("file")].map(&mode), [0o777, 0o777, 0o666]);
    assert_eq!([root, &folder, &file].map(|private| mode(private) & 0o727), [0o700, 0o700, 0o600]);
}

/// The cluster's own configuration, with blocks so small that files span several.
fn site(user: Option<&str>) -> Site {
    let mut site = Site::resolve(cluster().dir.join("conf").to_str(), user).unwrap();
    site.configuration.set("dfs.blocksize", "1m");
    site
}

fn name_node() -> String {
    format!("127.0.0.1:{}", cluster().port + 10)
}

fn closed_port() -> String {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string()
}

#[test]
fn local_disk_keeps_the_contract() {
    let scratch = Scratch::new();
    let mode = |location: &Location| std::fs::metadata(location.to_string()).unwrap().permissions().mode() & 0o777;
    contract_of_folders_and_modes(&Location::parse(&scratch.path("root"), &Site::default()).unwrap(), mode);
}

#[test]
fn hdfs_keeps_the_contract() {
    let (uri, user) = (format!("hdfs://{}", name_node()), unique("user"));
    let client = hdfs_native::ClientBuilder::new().with_url(&uri).build().unwrap();
    let mode = |location: &Location| {
        let status = block_on(client.get_file_info(&location.uri()[uri.len()..])).unwrap();
        assert_eq!(status.owner, user);
        status.permission.into()
    };
    Location::parse(&format!("hdfs:///user/{user}"), &site(None)).unwrap().create_folder(Access::Open).unwrap();
    contract_of_folders_and_modes(&Location::parse_in_default_fs("root", &site(Some(&user))).unwrap(), mode);
}

#[test]
fn s3_keeps_the_contract() {
    contract(&s3().location(&s3().folder().0));
}

#[test]
fn azure_keeps_the_contract() {
    contract(&azure().location(&azure().folder().0));
}

#[test]
fn java_and_hferry_read_each_others_files_on_hdfs() {
    let (scratch, folder) = (Scratch::new(), format!("hdfs://{}/{}", name_node(), unique("d")));
    let location = Location::parse(&folder, &site(None)).unwrap();
    location.create_folder(Access::Private).unwrap();
    let bytes = pattern(2 * MIB + 5);
    location.join("ours").write(&bytes).unwrap();
    cluster().judge(format!("stock org.apache.hadoop.fs.FsShell -get {folder}/ours {0} \n stock org.apache.hadoop.fs.FsShell -put {0} {folder}/theirs", scratch.path("copy")));
    assert!(std::fs::read(scratch.path("copy")).unwrap() == bytes);
    assert!(contents(&location.join("theirs")) == bytes);
}

#[test]
fn a_name_service_fails_over_to_the_name_node_that_answers() {
    let mut site = site(None);
    site.configuration.set("dfs.ha.namenodes.Prod_1", "down, up");
    site.configuration.set("dfs.namenode.rpc-address.Prod_1.down", &closed_port());
    site.configuration.set("dfs.namenode.rpc-address.Prod_1.up", &name_node());
    let name = unique("f");
    let [by_service, by_host] =
        ["Prod_1", ""].map(|host| Location::parse(&format!("hdfs://{host}/{name}"), &site).unwrap());
    by_service.write(b"cells").unwrap();
    assert_eq!(contents(&by_host), b"cells");
    assert!(by_service.same_file_system(&by_host));
}

#[test]
fn a_refusal_names_the_path_and_the_user() {
    let path = format!("hdfs://{}/{}", name_node(), unique("f"));
    let error = message(Location::parse(&path, &site(Some("stranger"))).unwrap().write(b""));
    assert!(error.contains(&path) && error.contains("user=stranger") && !error.contains('\n'), "{error}");
}

#[test]
fn a_name_node_that_does_not_answer_is_named() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    for (address, cause) in [(closed_port(), "refused"), (silent.local_addr().unwrap().to_string(), "no answer")] {
        let site = Site { user: "ops".into(), ..Site::default() };
        let error = message(Location::parse(&format!("hdfs://{address}/a"), &site).unwrap().stat());
        assert!(error.contains(&format!("cannot reach HDFS at {address}")) && error.contains(cause), "{error}");
    }
}

#[test]
#[ignore = "slow"]
fn slow_an_erasure_coded_folder_is_written_without_syncing() {
    let server = Server::shared("erasure", "cluster", &[], &[]);
    let java = |class: &str, arguments: &str| {
        let mut java = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/hbase"));
        java.arg("run").arg(&server.dir).arg(format!("org.apache.hadoop.hdfs.{class}")).args(arguments.split(' '));
        java.current_dir(&server.dir).stdout(Stdio::null()).stderr(Stdio::null());
        java
    };
    for name in ["second", "third"].into_iter().filter(|name| !server.dir.join("pids").join(name).exists()) {
        let settings = ["address=127.0.0.1:0", "ipc.address=127.0.0.1:0", &format!("data.dir={name}")];
        let settings = settings.map(|setting| format!("-Ddfs.datanode.{setting}")).join(" ");
        // It is stopped with the server's other processes.
        let process = java("server.datanode.DataNode", &settings).spawn().unwrap().id();
        std::fs::write(server.dir.join("pids").join(name), process.to_string()).unwrap();
    }
    let (site, path) = (Site::resolve(server.dir.join("conf").to_str(), None).unwrap(), format!("/{}", unique("d")));
    let folder = Location::parse_in_default_fs(&path, &site).unwrap();
    folder.create_folder(Access::Private).unwrap();
    for command in ["-enablePolicy", &format!("-setPolicy -path {path}")] {
        assert!(java("tools.ECAdmin", &format!("{command} -policy XOR-2-1-1024k")).status().unwrap().success());
    }
    let report = || java("tools.DFSAdmin", "-report -live").stdout(Stdio::piped()).output().unwrap().stdout;
    assert!((0..30).any(|_| String::from_utf8_lossy(&report()).contains("Live datanodes (3)")));

    let (file, bytes, scratch) = (folder.join("file"), pattern(5 * MIB + 3), Scratch::new());
    file.write(&bytes).unwrap();
    assert!(contents(&file) == bytes);
    server.stock(format!("org.apache.hadoop.fs.FsShell -get {file} {}", scratch.path("copy")));
    assert!(std::fs::read(scratch.path("copy")).unwrap() == bytes);
}
