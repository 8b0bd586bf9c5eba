//! Spare segments, and the reserve that keeps consumers going on a full disk.
//!
//! A sync over written blocks is about twice as fast as one that grows a file, so a segment with
//! nothing live in it becomes a spare, and then a new segment.

use super::{
    disk::{Aligned, BLOCK},
    error::Result,
    files::Files,
    folder::{File, Folder},
    name::Name,
    tuning::Tuning,
};

/// A spare is zeroed only while commits are small, and those must wait even less.
const ZEROS_BYTES: u64 = 64 << 10;

#[derive(Debug, Default, Clone, Copy)]
pub struct Space {
    /// What publishers may still add before only the reserve is left.
    pub room: u64,
    /// The same for errors, results and dead letters, which may take a third of the reserve too.
    pub room_with_loan: u64,
    /// There is no whole segment to roll to, so the log must not run ahead of the keeper.
    pub cramped: bool,
    /// Commits are small enough to gain from a written spare, and there is none.
    pub wants_spare: bool,
}

struct Spare {
    number: u64,
    length: u64,
}

#[derive(Default)]
pub struct Spares {
    ready: Vec<Spare>,
    last_number: u64,
    /// The disk showed room for one and refused it, as under a quota. No use trying until some is freed.
    refused: bool,
}

impl Spares {
    pub fn add(&mut self, number: u64, length: u64) {
        self.ready.push(Spare { number, length });
        self.last_number = self.last_number.max(number);
    }

    pub fn count(&self) -> usize {
        self.ready.len()
    }

    fn new_number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }
}

/// Gives up the ballast if the disk is too full for a checkpoint.
pub fn ensure_headroom(folder: &Folder, tuning: &Tuning) -> Result<()> {
    if folder.free_bytes()? < tuning.ballast_bytes / 2 {
        folder.remove(Name::Ballast)?;
        // Some file systems hand freed blocks out again only once the removal is on disk.
        folder.sync_names()?;
    }
    Ok(())
}

impl Files {
    /// `unused` is what is left of the segment that is being written.
    pub fn space(&self, unused: u64) -> Result<Space> {
        let free = self.folder.free_bytes()?;
        let spare: u64 = self.spares.lock().ready.iter().map(|spare| spare.length).sum();
        let usable = free + spare + unused;
        let roomy = free >= 2 * self.tuning.segment_bytes;
        Ok(Space {
            room: usable.saturating_sub(self.tuning.reserve_bytes),
            room_with_loan: usable.saturating_sub(self.tuning.reserve_bytes / 3 * 2),
            cramped: spare == 0 && !roomy,
            wants_spare: spare == 0 && roomy && !self.spares.lock().refused,
        })
    }

    /// A file for the next segment, and its length. On a full disk it is shorter than usual.
    pub fn take_spare(&self) -> Result<(File, u64)> {
        let spare = self.spares.lock().ready.pop();
        let file = match spare {
            Some(Spare { number, .. }) => self.folder.open(Name::Spare(number))?,
            None => self.create_spare()?.1,
        };
        let mut length = file.length()? / BLOCK * BLOCK;
        if length < self.tuning.segment_bytes {
            ensure_headroom(&self.folder, &self.tuning)?;
            let affordable = (length + self.folder.free_bytes()? / 2) / BLOCK * BLOCK;
            length = affordable.min(self.tuning.segment_bytes).max(length).max(4 * BLOCK);
            self.grow(&file, length)?;
        }
        Ok((file, length))
    }

    /// Takes space that the log cannot go on without: if it must, that of the spares and the ballast.
    pub fn grow(&self, file: &File, length: u64) -> Result<()> {
        while !file.allocate(length)? {
            if !self.give_up_spare()? {
                self.folder.remove(Name::Ballast)?;
                self.folder.sync_names()?;
                return if file.allocate(length)? {
                    Ok(())
                } else {
                    Err(self.folder.full(file.name()))
                };
            }
        }
        Ok(())
    }

    /// Takes space for work that can wait, if that leaves enough for a checkpoint.
    pub fn allocate_spare_room(&self, file: &File, length: u64) -> Result<bool> {
        Ok(self.folder.free_bytes()? >= length + self.tuning.ballast_bytes / 4
            && file.allocate(length)?)
    }

    /// Returns whether there was one.
    pub fn give_up_spare(&self) -> Result<bool> {
        let Some(Spare { number, .. }) = self.spares.lock().ready.pop() else { return Ok(false) };
        self.folder.remove(Name::Spare(number))?;
        self.folder.sync_names()?;
        Ok(true)
    }

    /// Makes a spare of zeros, if there is none and the disk has room.
    pub fn write_spare(&self) -> Result<()> {
        if !self.space(0)?.wants_spare {
            return Ok(());
        }
        let (number, file) = self.create_spare()?;
        let length = self.tuning.segment_bytes;
        if !file.allocate(length)? {
            self.spares.lock().refused = true;
            return self.folder.remove(file.name());
        }
        let mut zeros = Aligned::new(BLOCK as usize);
        zeros.resize(ZEROS_BYTES.min(length) as usize, 0);
        for offset in (0..length).step_by(zeros.len()) {
            file.write_at(offset, &zeros)?;
        }
        file.sync()?;
        self.spares.lock().add(number, length);
        Ok(())
    }

    /// Removes files that nothing needs any more. Segments become spares, up to `spares` in all.
    pub fn dispose(&self, names: &[Name], spares: usize) -> Result<()> {
        if !names.is_empty() {
            self.spares.lock().refused = false;
        }
        let mut kept = Vec::new();
        for &name in names {
            let wanted = matches!(name, Name::Segment(_))
                && self.spares.lock().count() + kept.len() < spares;
            match self.folder.open_if_present(name)? {
                Some(mut file) if wanted => {
                    let length = file.length()?.min(self.tuning.segment_bytes);
                    let number = self.spares.lock().new_number();
                    file.rename(Name::Spare(number))?;
                    file.truncate(length)?;
                    kept.push(Spare { number, length });
                }
                _ => self.folder.remove(name)?,
            }
        }
        // Until the old name is gone for good, a crash could bring it back over new contents.
        self.folder.sync_log_names()?;
        let surplus = {
            let ready = &mut self.spares.lock().ready;
            ready.extend(kept);
            ready.split_off(spares.min(ready.len()))
        };
        surplus.into_iter().try_for_each(|spare| self.folder.remove(Name::Spare(spare.number)))
    }

    /// Makes the ballast, or makes it again once there is room.
    pub fn restore_ballast(&self) -> Result<()> {
        let Tuning { ballast_bytes, .. } = self.tuning;
        let length = self.folder.open_if_present(Name::Ballast)?.map(|file| file.length());
        if length.transpose()? != Some(ballast_bytes)
            && self.folder.free_bytes()? >= 2 * ballast_bytes
            && !self.folder.create(Name::Ballast)?.allocate(ballast_bytes)?
        {
            self.folder.remove(Name::Ballast)?;
        }
        Ok(())
    }

    fn create_spare(&self) -> Result<(u64, File)> {
        let number = self.spares.lock().new_number();
        Ok((number, self.folder.create(Name::Spare(number))?))
    }
}
