//! What is in a folder, which a server may be changing meanwhile.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

/// Every file below `folder`, in order, with its length. One that goes meanwhile is left out.
pub fn files(folder: &Path) -> Vec<(PathBuf, u64)> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        match entry.metadata() {
            Ok(metadata) if metadata.is_dir() => found.extend(files(&entry.path())),
            Ok(metadata) => found.push((entry.path(), metadata.len())),
            Err(_) => {}
        }
    }
    found.sort();
    found
}

/// The log's files of one kind, such as "segment" or "pack", oldest first.
pub fn log_files(data_dir: &Path, kind: &str) -> Vec<PathBuf> {
    let paths = files(&data_dir.join("log")).into_iter().map(|(path, _)| path);
    paths.filter(|path| path.extension().is_some_and(|it| it == kind)).collect()
}

/// The blocks that the files take, which is what `du` counts.
pub fn allocated_bytes(folder: &Path) -> u64 {
    files(folder).iter().flat_map(|(path, _)| path.metadata()).map(|it| it.blocks() * 512).sum()
}
