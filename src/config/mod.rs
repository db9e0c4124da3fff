//! Hadoop configuration and cluster addresses.
