//! The `FORMAT` file: lost, garbled, or from a newer Leveret.

use std::{fs, path::Path};

use super::{
    Repair, assert_refused, flip_bit,
    specimen::{Image, SMALL},
};
use crate::command::{check, fails, repair};

async fn is_refused_and_repaired_with_no_loss(damage: fn(&Path)) {
    let mut server = SMALL.copy();
    let marker = server.data_dir().join("FORMAT");
    damage(&marker);
    assert_refused(&mut server, &marker);
    let repair = Repair::run(&SMALL, &mut server).await;
    assert_eq!((repair.lost, repair.listed, repair.returned), Default::default());
}

#[tokio::test]
async fn a_lost_format_file_does_not_make_the_folder_new() {
    is_refused_and_repaired_with_no_loss(|marker| fs::remove_file(marker).unwrap()).await;
}

#[tokio::test]
async fn a_garbled_format_file_is_refused_and_repaired() {
    is_refused_and_repaired_with_no_loss(|marker| flip_bit(marker, 3)).await;
}

#[test]
fn a_newer_format_is_refused_by_check_and_repair_and_left_as_it_is() {
    let server = SMALL.copy();
    fs::write(server.data_dir().join("FORMAT"), "Leveret data folder, format 999\n").unwrap();
    let before = Image::of(&server.data_dir());
    for said in [check(&server), repair(&server)].map(fails) {
        assert!(said.contains("format 999") && said.contains("newer"), "{said}");
    }
    assert!(Image::of(&server.data_dir()) == before);
}
