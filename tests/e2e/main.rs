//! The built binary against real HBase, judged by HBase's own client. Run with `scripts/test`.

mod judge;
mod storage;
#[allow(dead_code, unused_imports)]
mod support;
