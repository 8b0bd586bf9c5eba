//! A deterministic simulation of the whole broker on a disk that loses power.
//!
//! `SEEDS=123` replays one seed, and `SEEDS=0..100000` runs as many as you like.

mod backup;
mod clients;
mod cold;
mod crashes;
mod damage;
mod definitions;
mod disk;
mod fixture;
mod jobs;
mod loading;
mod marks;
mod model;
mod schedules;
mod script;
mod server;
mod strays;
mod turns;
mod users;
mod witness;
mod world;

use std::ops::Range;

/// Runs `test` for each seed, on every core, and names the seed that fails.
fn for_seeds(usual: Range<u64>, test: impl Fn(u64) + Sync) {
    struct Named(u64);
    impl Drop for Named {
        fn drop(&mut self) {
            if std::thread::panicking() {
                eprintln!("to replay this failure, set SEEDS={}", self.0);
            }
        }
    }

    let number =
        |text: &str| text.parse::<u64>().expect("SEEDS is a number, or a range such as 0..1000");
    let seeds = std::env::var("SEEDS").map_or(usual, |text| match text.split_once("..") {
        Some((start, end)) => number(start)..number(end),
        None => number(&text)..number(&text) + 1,
    });
    let seeds = parking_lot::Mutex::new(seeds);
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, Into::into) {
            scope.spawn(|| {
                while let Some(seed) = { seeds.lock().next() } {
                    let _named = Named(seed);
                    test(seed);
                }
            });
        }
    });
}
