//! The `FORMAT` file. It is written last, so it also says that the folder is whole.

use super::{
    disk::BLOCK,
    error::{Result, StorageError},
    folder::Folder,
    format::FORMAT,
    name::Name,
};

const PREFIX: &str = "Leveret data folder, format ";
const RESTORING: &str = "Leveret data folder, being restored";

/// Whether the folder is set up. Refuses a newer format.
pub fn read(folder: &Folder) -> Result<bool> {
    let Some(file) = folder.open_if_present(Name::Marker)? else { return Ok(false) };
    let text = String::from_utf8_lossy(&file.read(0..BLOCK)?).trim_end().to_owned();
    let path = folder.root().into();
    match text.strip_prefix(PREFIX).and_then(|format| format.parse().ok()) {
        Some(FORMAT) => Ok(true),
        Some(found) if found > FORMAT => {
            Err(StorageError::NewerFormat { path, found, known: FORMAT })
        }
        _ if text == RESTORING => Err(StorageError::UnfinishedRestore(path)),
        _ => Err(folder.damage(Name::Marker, None, "it does not name a format")),
    }
}

pub fn write(folder: &Folder) -> Result<()> {
    folder.write_whole(Name::Marker, format!("{PREFIX}{FORMAT}\n").as_bytes())
}

pub fn write_restoring(folder: &Folder) -> Result<()> {
    folder.write_whole(Name::Marker, format!("{RESTORING}\n").as_bytes())
}
