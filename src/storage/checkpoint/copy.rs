//! The catalog's copy beside the log.

use crate::{
    model::{Counters, Definition, Record},
    storage::{
        disk::BLOCK,
        error::Result,
        files::Files,
        log::{Appender, CommitNumber, Header},
        name::Name,
    },
};

/// Writes the catalog as of the commit `after`, in the log's own format. With the segments that
/// follow, it gives the whole catalog when sled is lost. Returns false if the disk has no room.
pub fn write_copy(
    files: &Files,
    definitions: Vec<Definition>,
    counters: Counters,
    after: CommitNumber,
) -> Result<bool> {
    let salt = files.new_salt();
    let mut appender = Appender::new(files.folder.create(Name::Draft)?, salt, BLOCK, after);
    appender.push_record(&Record::Started { counters });
    for definition in definitions {
        appender.push_record(&Record::Defined { definition });
    }
    if !files.allocate_spare_room(&appender.file, appender.end())? {
        return Ok(false);
    }
    let length = appender.write()?.end;
    let mut file = appender.file;
    Header { identity: files.identity, name: Name::Catalog, salt, first_commit: after, length }
        .write(&file)?;
    file.sync()?;
    file.rename(Name::Catalog).map(|()| true)
}
