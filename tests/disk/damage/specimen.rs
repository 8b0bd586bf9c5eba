//! Sound data folders, made once by the real server and copied for each kind of damage.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::Write,
    ops::Range,
    path::{Path, PathBuf},
    sync::LazyLock,
    thread,
};

use crate::{
    client::*,
    numbered::Issued,
    support::{bodies::Bodies, files::files},
};

/// Quick to copy and to drain.
pub static SMALL: LazyLock<Specimen> = LazyLock::new(|| Specimen::new(Bodies(KIB), 100));
/// Its checkpoint covers a whole segment of waiting messages.
pub static LARGE: LazyLock<Specimen> = LazyLock::new(|| Specimen::new(Bodies(16 * KIB), 1_200));

const ACKED: u64 = 5;
const AFTER_CHECKPOINT: u64 = 20;

/// A stopped server's folder, whose queue "jobs" has numbered messages on both sides of a checkpoint.
pub struct Specimen {
    pub bodies: Bodies,
    pub waiting: Range<u64>,
    /// The ids are in order of number.
    pub issued: Issued,
    /// sled as it was before that checkpoint.
    pub older_sled: Image,
    pub image: Image,
}

impl Specimen {
    fn new(bodies: Bodies, count: u64) -> Self {
        // The test that asks for it is within a runtime already.
        let make = move || {
            let runtime = tokio::runtime::Runtime::new().unwrap();
            (0..5).find_map(|_| runtime.block_on(Self::try_new(bodies, count)))
        };
        thread::spawn(make).join().unwrap().expect("a checkpoint always covered the last messages")
    }

    /// `None` if the machine was so slow that a second checkpoint came.
    async fn try_new(bodies: Bodies, count: u64) -> Option<Self> {
        let mut server = Server::start();
        let sled = server.data_dir().join("checkpoint");
        assert!(server.terminate().success());
        let older_sled = Image::of(&sled);

        server.start_again();
        let (client, mut issued) = (Client::to(&server).await, Issued::default());
        client.declare("jobs").await;
        for first in (0..count).step_by(50) {
            let messages = bodies.messages("jobs", first..first + 50);
            issued.ids.extend(client.publish(messages).await.unwrap());
        }
        for number in 0..=ACKED {
            let delivery = client.pull("jobs").await;
            client.settle([if number < ACKED { ack(&delivery) } else { fail(&delivery) }]).await;
            issued.add_receipts(&[delivery]);
        }
        let before = Image::of(&sled);
        until("a checkpoint comes", async || Image::of(&sled) != before).await;

        server.restart();
        let (client, before) = (Client::to(&server).await, Image::of(&sled));
        let waiting = ACKED..count + AFTER_CHECKPOINT;
        for number in count..waiting.end {
            issued.ids.extend(client.publish(bodies.messages("jobs", [number])).await.unwrap());
        }
        assert!(server.terminate().success());
        let image = Image::of(&server.data_dir());
        (Image::of(&sled) == before).then_some(Self { bodies, waiting, issued, older_sled, image })
    }

    /// A stopped server on a copy of the folder.
    pub fn copy(&self) -> Server {
        let server = Server::stopped();
        self.image.write_to(&server.data_dir());
        server
    }

    /// The file and the offset of each waiting message's body that is whole in the server's log.
    pub fn find_bodies(&self, server: &Server) -> BTreeMap<u64, (PathBuf, usize)> {
        let (log, mut found) = (server.data_dir().join("log"), BTreeMap::new());
        for (name, (bytes, _)) in Image::of(&log).0 {
            let mut at = 0;
            while let Some(body) = bytes.get(at..at + self.bodies.0) {
                let number = self.bodies.number_of(body).filter(|it| self.waiting.contains(it));
                found.extend(number.map(|number| (number, (log.join(&name), at))));
                at += if number.is_some() { body.len() } else { 1 };
            }
        }
        found
    }
}

/// A folder's files, but for unused space: each one's bytes up to its last zeros, and its length.
#[derive(PartialEq, Eq)]
pub struct Image(BTreeMap<PathBuf, (Vec<u8>, u64)>);

impl Image {
    pub fn of(folder: &Path) -> Self {
        const BLOCK: usize = 4096;
        let is_unused = |path: &Path| {
            path.ends_with("ballast") || path.extension().is_some_and(|it| it == "spare")
        };
        let read = |(path, length): (PathBuf, u64)| {
            let mut bytes = fs::read(&path).ok()?;
            let last = bytes.chunks(BLOCK).rposition(|block| block != [0; BLOCK]);
            bytes.truncate(last.map_or(0, |last| (last + 1) * BLOCK));
            Some((path.strip_prefix(folder).unwrap().to_owned(), (bytes, length)))
        };
        Self(
            files(folder)
                .into_iter()
                .filter(|(path, _)| !is_unused(path))
                .filter_map(read)
                .collect(),
        )
    }

    pub fn write_to(&self, folder: &Path) {
        for (name, (bytes, length)) in &self.0 {
            let path = folder.join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            let mut file = File::create(path).unwrap();
            file.write_all(bytes).unwrap();
            file.set_len(*length).unwrap();
        }
    }

    /// The names below `folder`, each with the length of its file.
    pub fn files_in(&self, folder: &str) -> impl Iterator<Item = (&Path, u64)> {
        let all = self.0.iter().map(|(name, (_, length))| (name.as_path(), *length));
        all.filter(move |(name, _)| name.starts_with(folder))
    }
}
