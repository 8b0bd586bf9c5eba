//! Damaged folders: none starts empty or shorter, and a repair saves all that is intact.

mod log;
mod marker;
mod sled;
mod specimen;

use std::{
    collections::BTreeSet,
    fs::{self, File},
    path::{Path, PathBuf},
};

use serde_json::Value;
use specimen::{Image, Specimen};

use crate::{
    client::{Client, Server},
    command::{check, fails, repair, succeeds},
};

fn flip_bit(path: &Path, offset: usize) {
    let mut bytes = fs::read(path).unwrap();
    bytes[offset] ^= 0x10;
    fs::write(path, bytes).unwrap();
}

fn cut(path: &Path, length: usize) {
    File::options().write(true).open(path).unwrap().set_len(length as u64).unwrap();
}

/// The refusal names `file` and the way out, and so does the next one. `check` agrees.
fn assert_refused(server: &mut Server, file: &Path) {
    let log = server.data_dir().join("log");
    let before = Image::of(&log);
    let command = format!("leveret check --repair --data-dir {}", server.data_dir().display());
    for _ in 0..2 {
        let said = server.try_start().expect_err("the server started");
        assert!(said.contains(file.to_str().unwrap()) && said.contains(&command), "{said}");
    }
    assert_check_finds(server, file);
    assert!(Image::of(&log) == before, "a refusal or a check changed the log");
}

fn assert_check_finds(server: &Server, file: &Path) {
    let said = fails(check(server));
    assert!(said.contains(file.to_str().unwrap()) && said.contains("--repair"), "{said}");
}

struct Repair {
    /// The numbers of the waiting messages that did not come back.
    lost: BTreeSet<u64>,
    /// The numbers of those that the report lists.
    listed: BTreeSet<u64>,
    /// The numbers of acked messages that came back.
    returned: BTreeSet<u64>,
    kept_in: PathBuf,
    /// The report, as it is kept there.
    report: String,
}

impl Repair {
    /// Repairs and drains the folder. Every body that was whole on disk must come back.
    async fn run(specimen: &Specimen, server: &mut Server) -> Self {
        let whole = specimen.find_bodies(server);
        let output = succeeds(repair(server));
        let json: Value = serde_json::from_str(&output).unwrap_or_else(|_| panic!("{output}"));
        succeeds(check(server));

        server.start_again();
        let deliveries = specimen.issued.drain_without_repeats(&Client::to(server).await).await;
        let (numbers, ids) = (specimen.bodies.numbers(&deliveries), &specimen.issued.ids);
        assert!(numbers.is_sorted_by(|a, b| a < b), "out of order: {numbers:?}");
        assert!(deliveries.iter().zip(&numbers).all(|(it, &number)| it.id == ids[number as usize]));
        let (saved, returned): (BTreeSet<_>, _) =
            numbers.into_iter().partition(|number| specimen.waiting.contains(number));
        assert_eq!(saved, whole.into_keys().collect(), "{output}");

        let number = |id| ids.binary_search(&id).expect("no message had that id") as u64;
        let kept_in = PathBuf::from(json["kept_in"].as_str().unwrap());
        Self {
            lost: specimen.waiting.clone().filter(|number| !saved.contains(number)).collect(),
            listed: lost_ids(&json).map(number).collect(),
            returned,
            report: fs::read_to_string(kept_in.join("report.txt")).unwrap(),
            kept_in,
        }
    }
}

fn lost_ids(report: &Value) -> impl Iterator<Item = u64> {
    let losses = report["lost"].as_array().unwrap();
    losses.iter().flat_map(|loss| loss["ids"].as_array().unwrap()).flat_map(|run| {
        let first: u64 = run["first"].as_str().unwrap().parse().unwrap();
        first..first + run["count"].as_u64().unwrap()
    })
}
