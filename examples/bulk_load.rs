//! Bulk-loads made-up sensor readings, which come in the order of time and not of their rows.
//!
//! ```text
//! cargo run --release --example bulk_load zk1,zk2,zk3 plant:readings
//! ```

use anyhow::{Result, bail};
use hferry::{BulkLoad, BulkLoadOptions};

const START: i64 = 1_700_000_000_000;

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [cluster, table] = &arguments[..] else { bail!("give a cluster's address and a table") };

    let mut options = BulkLoadOptions::default();
    options.create = true;
    options.memory = Some(32 << 20);
    let mut load = BulkLoad::new(cluster, table, options)?;
    for minute in 0..600 {
        for sensor in 0..1000 {
            let (row, column, value) =
                (format!("sensor{sensor}"), format!("{minute:03}"), (sensor * minute).to_string());
            load.put(row.as_bytes(), b"m", column.as_bytes(), START + minute * 60_000, value.as_bytes())?;
        }
    }
    // A later cell with the same key replaces the earlier one.
    load.put(b"sensor7", b"m", b"000", START, b"corrected")?;

    let loaded = load.finish()?;
    println!("{} cells in {} rows", loaded.cells, loaded.rows);
    loaded.notes.iter().for_each(|note| println!("note: {note}"));
    Ok(())
}
