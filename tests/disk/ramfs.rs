//! A file system that refuses `O_DIRECT` and `fallocate`, and reports no size.

use rustix::{
    fs::{Mode, OFlags, open},
    io::Errno,
};

use crate::{
    client::*,
    command::{check, succeeds},
    support::{ledger::Load, seeded_rng},
    volume::Volume,
};

#[tokio::test]
#[ignore = "needs root"]
async fn the_server_works_where_direct_io_is_refused() {
    let volume = Volume::ramfs();
    let flags = OFlags::CREATE | OFlags::RDWR | OFlags::DIRECT;
    assert_eq!(open(volume.path().join("probe"), flags, Mode::RUSR).err(), Some(Errno::INVAL));

    let mut server = volume.server();
    server.start_again();
    let load = Load::new(&Client::to(&server).await, seeded_rng(), &[]).await;
    for mib in [1, 20, 120] {
        let client = Client::to(&server).await;
        let kill = async {
            load.until_confirmed(mib * MIB).await;
            server.kill();
        };
        load.run(&client, kill).await;
        succeeds(check(&server));
        server.start_again();
    }
    load.finish(&mut server).await;
}
