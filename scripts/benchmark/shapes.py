"""The tables that jobs are timed on."""

from dataclasses import dataclass

# Sizes, as multiples of a shape's rows.
SIZES = {"tiny": 0.00001, "quick": 0.05, "full": 1.0, "tenfold": 10.0}


@dataclass(frozen=True)
class Shape:
    # One of the judge's kinds of rows, how many there are at full size, and more words for its "fill".
    kind: str
    rows: int
    filling: str = ""
    schema: str = "f #8"
    # What the stock tools need to be told, to carry the same cells.
    versions: int = 1
    has_tags: bool = False
    is_compacted: bool = True

    def rows_at(self, size: str) -> int:
        return max(1, round(self.rows * SIZES[size]))


# 1.4 GB of records, 0.4 GB of metrics, 0.4 GB of wide rows and 1 GB of blobs.
USUAL = {
    "records": Shape("records", 1_000_000),
    "metrics": Shape("metrics", 8_000_000),
    "wide": Shape("wide", 250),
    "blobs": Shape("blobs", 5_000),
}
ENCODED = {
    f"{name}-encoded": Shape(name, USUAL[name].rows, schema="f,DATA_BLOCK_ENCODING=FAST_DIFF,COMPRESSION=SNAPPY #8")
    for name in ("records", "metrics")
}
# Each stores about 0.4 GB.
UNUSUAL = {
    "versions": Shape("records", 6_000, "versions=50", "f,VERSIONS=50 #8", versions=50),
    "families": Shape("records", 300_000, "families=20", "+".join(f"f{n}" for n in range(20)) + " #8"),
    "long-keys": Shape("metrics", 400_000, "key=1000"),
    "tags": Shape("records", 300_000, "tagged", has_tags=True),
    "deletes": Shape("records", 300_000, "deleted=8", "f @COMPACTION_ENABLED=false #8", is_compacted=False),
    "one-region": Shape("records", 300_000, schema="f"),
    "tiny-regions": Shape("records", 300_000, schema="f #1000", is_compacted=False),
}
SHAPES = USUAL | ENCODED | UNUSUAL
