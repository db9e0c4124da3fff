//! The protobuf messages that we use, with only the fields that we use.

use crate::config::Address;
pub use crate::format::proto::*;

messages! {
    Empty {}

    ConnectionHeader {
        1 user: Option<UserInformation> [message, optional],
        2 service: String [string, required],
        3 codec: String [string, required],
        5 version: VersionInfo [message, required],
    }
    UserInformation { 1 effective_user: String [string, required], }
    VersionInfo {
        1 version: String [string, required],
        2 url: String [string, required],
        3 revision: String [string, required],
        4 user: String [string, required],
        5 date: String [string, required],
        6 checksum: String [string, required],
        7 major: u32 [uint32, required],
        8 minor: u32 [uint32, required],
    }
    RequestHeader {
        1 call_id: u32 [uint32, required],
        3 method: String [string, required],
        4 has_request: bool [bool, required],
        5 cell_block: Option<CellBlockMeta> [message, optional],
        7 timeout_millis: u32 [uint32, required],
    }
    ResponseHeader {
        1 call_id: Option<u32> [uint32, optional],
        2 exception: Option<ExceptionResponse> [message, optional],
        3 cell_block: Option<CellBlockMeta> [message, optional],
    }
    CellBlockMeta { 1 length: u32 [uint32, required], }
    ExceptionResponse {
        1 class: String [string],
        2 stack_trace: Vec<u8> [bytes],
        5 do_not_retry: bool [bool],
        6 server_overloaded: bool [bool],
    }

    NameBytesPair { 1 name: String [string, required], 2 value: Vec<u8> [bytes, required], }
    ServerName { 1 host: String [string, required], 2 port: u32 [uint32], }
    RegionSpecifier { 1 kind: i32 [int32, required], 2 name: Vec<u8> [bytes, required], }

    // The znodes of the master and of meta, and the reply to GetActiveMaster, all begin like this.
    ServerHolder { 1 server: Option<ServerName> [message, optional], }
    MetaLocations { 1 locations: Vec<RegionLocation> [message, repeated], }
    RegionLocation {
        1 region: RegionInfo [message, required],
        2 server: Option<ServerName> [message, optional],
    }

    ScanRequest {
        1 region: Option<RegionSpecifier> [message, optional],
        2 scan: Option<Scan> [message, optional],
        3 scanner_id: Option<u64> [uint64, optional],
        4 rows: u32 [uint32, required],
        5 close: bool [bool],
        6 sequence: Option<u64> [uint64, optional],
        7 handles_partials: bool [bool],
        8 handles_heartbeats: bool [bool],
    }
    Scan {
        1 families: Vec<Column> [message, repeated],
        2 attributes: Vec<NameBytesPair> [message, repeated],
        3 start: Vec<u8> [bytes],
        4 stop: Vec<u8> [bytes],
        5 filter: Option<NameBytesPair> [message, optional],
        6 time: Option<TimeRange> [message, optional],
        7 versions: u32 [uint32, required],
        8 cache_blocks: bool [bool, required],
        10 reply_bytes: u64 [uint64],
        15 reversed: bool [bool],
        23 read_type: i32 [int32],
    }
    Authorizations { 1 labels: Vec<String> [string, repeated], }
    Column { 1 family: Vec<u8> [bytes, required], }
    TimeRange { 1 from: i64 [int64, required], 2 to: i64 [int64, required], }
    ValueFilter { 1 compare: CompareFilter [message, required], }
    CompareFilter { 1 operator: i32 [int32, required], 2 comparator: NameBytesPair [message, required], }
    BinaryComparator { 1 comparable: Comparable [message, required], }
    Comparable { 1 value: Vec<u8> [bytes, required], }
    ScanResponse {
        1 cells_per_result: Vec<u32> [uint32, repeated],
        2 scanner_id: Option<u64> [uint64, optional],
        3 more: Option<bool> [bool, optional],
        5 inline_results: Vec<Empty> [message, repeated],
        8 more_in_region: Option<bool> [bool, optional],
    }

    PrepareBulkLoadRequest { 1 table: TableName [message, required], 2 region: RegionSpecifier [message, required], }
    BulkToken { 1 token: String [string, required], }
    CleanupBulkLoadRequest { 1 token: String [string, required], 2 region: RegionSpecifier [message, required], }
    BulkLoadRequest {
        1 region: RegionSpecifier [message, required],
        2 files: Vec<FamilyPath> [message, repeated],
        3 assign_sequence_id: bool [bool, required],
        4 delegation: Option<DelegationToken> [message, optional],
        5 token: Option<String> [string, optional],
        6 copy: bool [bool, required],
    }
    DelegationToken {
        1 identifier: Vec<u8> [bytes],
        2 password: Vec<u8> [bytes],
        3 kind: String [string],
        4 service: String [string],
    }
    FamilyPath { 1 family: Vec<u8> [bytes, required], 2 path: String [string, required], }
    BulkLoadResponse { 1 loaded: bool [bool, required], }

    MultiRequest { 1 region_action: Vec<u8> [bytes, required], }
    MultiResponse { 1 regions: Vec<RegionActionResult> [message, repeated], }
    RegionActionResult {
        1 actions: Vec<ActionResult> [message, repeated],
        2 exception: Option<NameBytesPair> [message, optional],
    }
    ActionResult {
        1 index: u32 [uint32],
        2 result: Option<Empty> [message, optional],
        3 exception: Option<Box<NameBytesPair>> [message, optional, boxed],
    }

    // Also a request for the descriptor, or the region loads, of this one table.
    TableRequest { 1 table: TableName [message, required], }
    RegionLoads { 1 loads: Vec<RegionLoad> [message, repeated], }
    RegionLoad { 1 region: RegionSpecifier [message, required], 4 stored_mib: u32 [uint32], 6 memstore_mib: u32 [uint32], }
    TableStateResponse { 1 state: TableState [message, required], }
    TableState { 1 state: i32 [int32, required], }
    TableDescriptors { 1 schemas: Vec<TableSchema> [message, repeated], }
    CreateTableRequest {
        1 schema: TableSchema [message, required],
        2 split_points: Vec<Vec<u8>> [bytes, repeated],
        3 nonce_group: u64 [uint64],
        4 nonce: u64 [uint64],
    }
    FlushRequest { 1 region: RegionSpecifier [message, required], 3 write_marker: bool [bool], }
    FlushResponse { 2 flushed: bool [bool], 3 wrote_marker: bool [bool], }
    Permissions { 2 permissions: Vec<Permission> [message, repeated], }
    Permission {
        1 kind: i32 [int32, required],
        3 namespace: Option<NamespacePermission> [message, optional],
        4 table: Option<TablePermission> [message, optional],
    }
    NamespacePermission { 1 name: String [string], 2 actions: Vec<i32> [int32, repeated], }
    TablePermission {
        1 table: TableName [message, required],
        2 family: Vec<u8> [bytes],
        4 actions: Vec<i32> [int32, repeated],
    }
    Granted { 1 granted: Vec<bool> [bool, repeated], }
    ServiceRequest { 1 region: RegionSpecifier [message, required], 2 call: ServiceCall [message, required], }
    ServiceCall {
        1 row: Vec<u8> [bytes, required],
        2 service: String [string, required],
        3 method: String [string, required],
        4 request: Vec<u8> [bytes, required],
    }
    CheckRequest { 1 permissions: Vec<Permission> [message, repeated], }
    NamespaceRequest { 1 name: String [string, required], }
    NamespaceResponse { 1 namespace: NamespaceDescriptor [message, required], }
    NamespaceDescriptor { 1 name: String [string, required], 2 properties: Vec<NameStringPair> [message, repeated], }
    CreateNamespaceRequest {
        1 namespace: NamespaceDescriptor [message, required],
        2 nonce_group: u64 [uint64],
        3 nonce: u64 [uint64],
    }
    // Also asks whether it is done, and deletes it.
    SnapshotRequest {
        1 snapshot: SnapshotDescription [message, required],
        2 nonce_group: u64 [uint64],
        3 nonce: u64 [uint64],
    }
    SnapshotResponse { 2 procedure: Option<u64> [uint64, optional], }
    SnapshotDone { 1 done: bool [bool], }
    // Both the reply that starts a procedure and the request for its result.
    Procedure { 1 id: Option<u64> [uint64, optional], }
    ProcedureResult { 1 state: i32 [int32, required], 5 exception: Option<ForeignException> [message, optional], }
    ForeignException { 2 generic: GenericException [message, required], }
    GenericException { 1 class: String [string], 2 message: Vec<u8> [bytes], }

    Capabilities { 1 all: Vec<i32> [int32, repeated], }
    StatusRequest { 1 option: i32 [int32, required], }
    StatusResponse { 1 status: ClusterStatus [message, required], }
    ClusterStatus { 1 version: VersionText [message, required], }
    VersionText { 1 text: String [string], }
}

impl ServerName {
    pub fn address(self) -> Option<Address> {
        Some(Address { host: self.host, port: self.port.try_into().ok()? })
    }
}

impl RegionSpecifier {
    pub fn named(name: &[u8]) -> RegionSpecifier {
        const REGION_NAME: i32 = 1;
        RegionSpecifier { kind: REGION_NAME, name: name.to_vec() }
    }
}
