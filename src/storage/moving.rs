//! A file that may be renamed while it is read.

use std::io;

use anyhow::Result;
use bytes::Bytes;
use parking_lot::Mutex;

use super::{FileReader, Location, ReadAt};

struct Moving {
    places: Vec<Location>,
    file: Mutex<FileReader>,
}

impl Location {
    /// Opens a file in the first of these places that has it. If a read fails, the search is made again.
    pub fn open_moving(places: Vec<Location>) -> Result<Option<FileReader>> {
        Ok(find(&places)?.map(|file| {
            let location = file.location().clone();
            FileReader::new(Box::new(Moving { places, file: Mutex::new(file) }), location)
        }))
    }
}

fn find(places: &[Location]) -> Result<Option<FileReader>> {
    places.iter().find_map(|place| place.open_if_present().transpose()).transpose()
}

impl ReadAt for Moving {
    fn length(&self) -> u64 {
        self.file.lock().length()
    }

    fn read_at(&self, offset: u64, length: usize) -> io::Result<Bytes> {
        let file = self.file.lock().clone();
        file.file.read_at(offset, length).or_else(|error| {
            let moved = find(&self.places).ok().flatten().filter(|moved| moved.length() == file.length());
            let moved = moved.ok_or(error)?;
            *self.file.lock() = moved.clone();
            moved.file.read_at(offset, length)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_read_that_fails_goes_on_in_the_next_place() {
        let folder = tempfile::tempdir().unwrap();
        let [first, second] = ["first", "second"].map(|name| folder.path().join(name));
        let places = || [&first, &second].map(|path| Location::local(path).unwrap()).to_vec();
        assert!(Location::open_moving(places()).unwrap().is_none());
        std::fs::write(&first, "contents").unwrap();
        let file = Location::open_moving(places()).unwrap().unwrap();
        // An object store moves by copying and deleting, which leaves nothing behind the old handle.
        std::fs::copy(&first, &second).unwrap();
        std::fs::write(&first, "").unwrap();
        std::fs::remove_file(&first).unwrap();
        assert_eq!(file.read_at(3, 5).unwrap(), "tents");
    }
}
