//! Lost replies and gateways that go away neither drop nor repeat a cell.

use std::sync::{Arc, LazyLock};

use crate::support::gateway::*;
use crate::support::gateway_proxy::{GatewayProxy, Mishap};
use crate::support::*;

/// One region. A scanner's third reply ends inside the wide row.
fn source() -> &'static str {
    static TABLE: LazyLock<String> =
        LazyLock::new(|| standalone().table_with("f", "fill records 400 1 times=3\nbigrow 4 3000 1000"));
    &TABLE
}

/// The files are compared, since a table would hide a repeated cell.
fn assert_exports_whole(address: &str, source: &str) {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let dir = scratch.path("out");
    let outcome = through(address, format!("export {source} {dir}")).ok();
    assert_same(&hbase.dump_files(&dir), &hbase.dump(source));
    assert!(outcome.peak_mib < 256, "{outcome}");
}

/// The mishap strikes a scanner's first reply, one between rows and one inside a row.
fn assert_scan_survives(mishap: fn() -> Mishap, calls: &[usize], setting: &str) {
    for gateway in [thrift1(), thrift2()] {
        let proxy = calls.iter().fold(GatewayProxy::new(gateway), |proxy, nth| proxy.on("fetch", *nth, mishap()));
        assert_exports_whole(&(proxy.address() + setting), source());
        proxy.assert_all_struck();
    }
}

#[test]
fn a_scan_survives_closed_connections_cut_replies_and_expired_scanners() {
    for mishap in [|| Mishap::Close, || Mishap::Cut, || Mishap::Expired, || Mishap::Internal] {
        assert_scan_survives(mishap, &[1, 3, 7], "");
    }
}

#[test]
fn a_scan_survives_absurd_lengths() {
    for mishap in [|| Mishap::AbsurdCount, || Mishap::AbsurdLength] {
        assert_scan_survives(mishap, &[1, 3], "");
    }
}

#[test]
fn a_scanner_that_ends_early_is_not_believed() {
    // Between rows, before any, and inside a row that is the next scanner's first.
    for calls in [&[2, 6][..], &[1], &[4, 6]] {
        assert_scan_survives(|| Mishap::Empty, calls, "");
    }
    for gateway in [thrift1(), thrift2()] {
        let closed = [(4, Mishap::Empty), (6, Mishap::Empty), (7, Mishap::Expired)].into_iter();
        let proxy = closed.fold(GatewayProxy::new(gateway), |proxy, (nth, mishap)| proxy.on("fetch", nth, mishap));
        assert_exports_whole(&proxy.address(), source());
        proxy.assert_all_struck();
    }
}

#[test]
fn a_scan_survives_a_reply_that_never_comes() {
    assert_scan_survives(|| Mishap::Drop, &[4], "?timeout=3s");
}

#[test]
fn a_copy_survives_lost_replies_to_every_kind_of_call() {
    let first = ["getThriftServerType", "getClusterId", "isTableEnabled", "createTable", "fetch", "write"];
    for (gateway, namespace) in [(thrift1(), "default".into()), (thrift2(), unique("ns"))] {
        let proxy = first.iter().fold(GatewayProxy::new(gateway), |proxy, method| proxy.on(method, 1, Mishap::Close));
        let (proxy, target) = (proxy.on("write", 3, Mishap::Cut), format!("{namespace}:{}", unique("t")));
        proxy.hferry(format!("copy {} {target}", source())).ok();
        proxy.assert_all_struck();
        assert_eq!(standalone().digest(&target), standalone().digest(source()));
    }
}

#[test]
fn a_failed_import_is_resumed_by_another_way() {
    let (hbase, scratch, target) = (standalone(), Scratch::new(), unique("t"));
    let import = format!("import {target} {} --temp-dir {}", hbase.export(&scratch, source()), scratch.path(""));
    let proxy = (3..1000).fold(GatewayProxy::new(thrift2()), |proxy, nth| proxy.on("write", nth, Mishap::Close));
    proxy.hferry(format!("{import} --retry-for 1s")).fails(1).mentions(&["--resume"]);
    thrift1().hferry(format!("{import} --resume")).ok().prints(&["resumed"]);
    assert_eq!(hbase.digest(&target), hbase.digest(source()));
}

#[test]
fn several_gateways_share_the_work_and_one_may_be_down() {
    let proxies = [thrift2(), thrift2()].map(GatewayProxy::new);
    let down = standalone().port + 19;
    assert_exports_whole(
        &format!("{},127.0.0.1:{down},127.0.0.1:{}", proxies[0].address(), proxies[1].port),
        fixtures::records(),
    );
    assert!(proxies.iter().all(|proxy| proxy.calls("fetch") > 0));
}

#[test]
#[ignore = "slow"]
fn slow_a_copy_survives_a_restart_of_the_gateway() {
    for (kind, options) in [(1, &[][..]), (2, &[HTTP])] {
        let (gateway, target) = (Arc::new(Gateway::start(kind, 9, options)), standalone().table("f"));
        let restart = |gateway: Arc<Gateway>| Mishap::After(Box::new(move || gateway.restart()));
        let proxy = GatewayProxy::new(&gateway).on("write", 2, restart(gateway.clone()));
        let copy = format!("copy {} {target} --merge", fixtures::records());
        proxy.hferry(copy).limit(240).ok();
        proxy.assert_all_struck();
        assert_eq!(standalone().digest(&target), standalone().digest(fixtures::records()));

        let proxy = GatewayProxy::new(&gateway).on("fetch", 3, restart(gateway.clone()));
        assert_exports_whole(&proxy.address(), source());
        proxy.assert_all_struck();
    }
}

#[test]
#[ignore = "slow"]
fn slow_a_scan_survives_a_gateway_that_really_lets_it_expire() {
    let (gateway, scratch) = (Gateway::start(2, 10, &["hbase.client.scanner.timeout.period=1000"]), Scratch::new());
    let export = format!("export {} {} --rate 300KiB --jobs 1 -v", source(), scratch.path("out"));
    gateway.hferry(export).ok().mentions(&["has let the scanner expire", "hbase.client.scanner.timeout.period"]);
    assert_same(&standalone().dump_files(&scratch.path("out")), &standalone().dump(source()));
}
