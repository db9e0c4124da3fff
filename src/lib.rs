//! Backs up, restores and migrates Apache HBase tables.
//!
//! Each module uses only those declared before it.

#[macro_use]
pub mod model;

pub mod runtime;

pub mod config;

pub mod security;

pub mod storage;

pub mod format;

pub mod cluster;

pub mod sort;

pub mod source;

pub mod sink;

pub mod job;

pub mod cli;
