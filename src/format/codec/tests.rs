use std::io::{BufReader, Read};

use anyhow::Result;

use super::*;
use crate::format::testing::is_damage;

fn text(length: usize) -> Vec<u8> {
    (0u64..).flat_map(|n| format!("{} ", n * n % 9973).into_bytes()).take(length).collect()
}

fn compressed(codec: Codec, raw: &[u8]) -> Vec<u8> {
    let mut output = vec![7];
    Compressor::new(codec).compress(raw, &mut output).unwrap();
    output.split_off(1)
}

/// Through a tiny buffer, so that every length and chunk is in pieces.
fn streamed(codec: Codec, compressed: &[u8]) -> Result<Vec<u8>> {
    let mut raw = Vec::new();
    Decoder::new(codec, BufReader::with_capacity(3, compressed))?.read_to_end(&mut raw)?;
    Ok(raw)
}

fn whole(codec: Codec, compressed: &[u8], size: usize) -> Result<Vec<u8>> {
    let mut raw = vec![7];
    Decompressor::new(codec).decompress(compressed, size, &mut raw)?;
    Ok(raw.split_off(1))
}

#[test]
fn both_readers_return_what_was_compressed() {
    for raw in [text(0), text(1), text(450_000)] {
        for codec in Codec::ALL {
            let bytes = compressed(codec, &raw);
            assert!(streamed(codec, &bytes).unwrap() == raw, "{codec:?}");
            assert!(whole(codec, &bytes, raw.len()).unwrap() == raw, "{codec:?}");
            assert_eq!(Codec::from_class(codec.class()), Some(codec));
        }
    }
}

#[test]
fn a_cut_or_a_wrong_size_is_damage() {
    for codec in Codec::ALL {
        let bytes = compressed(codec, &text(200));
        for cut in 1..bytes.len() {
            assert!(is_damage(streamed(codec, &bytes[..cut])), "{codec:?} at {cut}");
            assert!(is_damage(whole(codec, &bytes[..cut], 200)), "{codec:?} at {cut}");
        }
        for size in [0, 199, 201, 100 << 20, usize::MAX] {
            assert!(is_damage(whole(codec, &bytes, size)), "{codec:?} as {size}");
        }
    }
}

#[test]
fn a_group_may_hold_many_chunks_of_any_size() {
    let raw = text(700_000);
    let mut bytes = (raw.len() as u32).to_be_bytes().to_vec();
    for chunk in raw.chunks(300_000).map(lz4_flex::block::compress) {
        bytes.extend((chunk.len() as u32).to_be_bytes());
        bytes.extend(chunk);
    }
    bytes.extend([0; 4]);
    assert!(streamed(Codec::Lz4, &bytes).unwrap() == raw);
    assert!(whole(Codec::Lz4, &bytes, raw.len()).unwrap() == raw);
    bytes.extend(compressed(Codec::Lz4, b"more"));
    assert!(is_damage(streamed(Codec::Lz4, &bytes)));
}
