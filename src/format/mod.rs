//! File formats: HBase's, Hadoop's and our own.
