//! The `FORMAT` file. It claims a folder first, and names the format only once the folder is whole.

use super::{
    disk::BLOCK,
    error::{Result, StorageError},
    folder::Folder,
    format::FORMAT,
    name::Name,
};

const PREFIX: &str = "Leveret data folder, format ";
const SETTING_UP: &str = "Leveret data folder, being set up";
const RESTORING: &str = "Leveret data folder, being restored";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Marker {
    SettingUp,
    Restoring,
    Ready,
}

/// `None` if the folder is unused. Refuses a newer format, and a folder that has lost its marker.
pub fn read(folder: &Folder) -> Result<Option<Marker>> {
    let Some(file) = folder.open_if_present(Name::Marker)? else {
        if !folder.list()?.is_empty() {
            return Err(folder.damage(
                Name::Marker,
                None,
                "it is missing, but the folder has a log",
            ));
        }
        return folder.expect_unused().map(|()| None);
    };
    let text = String::from_utf8_lossy(&file.read(0..BLOCK)?).trim_end().to_owned();
    match text.strip_prefix(PREFIX).and_then(|format| format.parse().ok()) {
        Some(FORMAT) => Ok(Some(Marker::Ready)),
        Some(found) if found > FORMAT => {
            Err(StorageError::NewerFormat { path: folder.root().into(), found, known: FORMAT })
        }
        _ if text == SETTING_UP => Ok(Some(Marker::SettingUp)),
        _ if text == RESTORING => Ok(Some(Marker::Restoring)),
        _ => Err(folder.damage(Name::Marker, None, "it does not name a format")),
    }
}

/// Whether the folder is set up. Refuses one whose restore did not finish.
pub fn is_ready(folder: &Folder) -> Result<bool> {
    match read(folder)? {
        Some(Marker::Restoring) => Err(StorageError::UnfinishedRestore(folder.root().into())),
        marker => Ok(marker == Some(Marker::Ready)),
    }
}

pub fn write(folder: &Folder, marker: Marker) -> Result<()> {
    let text = match marker {
        Marker::SettingUp => SETTING_UP.into(),
        Marker::Restoring => RESTORING.into(),
        Marker::Ready => format!("{PREFIX}{FORMAT}"),
    };
    folder.create_log_dir()?;
    folder.write_whole(Name::Marker, format!("{text}\n").as_bytes())
}
