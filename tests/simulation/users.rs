//! Users and permissions through power cuts: each change is whole, and a confirmed one stays.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use leveret::{
    broker::{Core, Halt, UserChanges},
    model::{GUEST, Login, Now, PasswordHash, Permission, User},
};

use crate::{disk::SimDisk, for_seeds, script::Script, server::Server};

/// The number in a password or a pattern is that of the change that set it.
#[derive(Debug, Default, Clone, PartialEq)]
struct Model {
    vhosts: BTreeSet<String>,
    passwords: BTreeMap<String, PasswordHash>,
    /// By user and virtual host.
    patterns: BTreeMap<(String, String), String>,
}

impl Model {
    fn of(core: &Core) -> Self {
        let vhosts = core.state().vhosts(Some("/")).cloned().collect();
        let mut model = Self { vhosts, ..Self::default() };
        for account in core.state().accounts().all().filter(|it| it.user.name != GUEST) {
            let User { name, password, .. } = account.user.clone();
            for (vhost, grant) in &account.grants {
                model.patterns.insert((name.clone(), vhost.clone()), grant.permission.read.clone());
            }
            model.passwords.insert(name, password);
        }
        model
    }

    /// Makes one random change, to the model and to the core.
    fn change(&mut self, core: &mut Core, random: &mut Rng, number: u8) -> Result<(), Halt> {
        let (name, vhost) =
            (format!("user {}", random.u8(..3)), format!("vhost {}", random.u8(..3)));
        let (by, password) = (&Login::server(), PasswordHash::Sha256(vec![number]));
        if self.vhosts.insert(vhost.clone()) {
            return core.declare_vhost(by, &vhost).map(drop);
        }
        if !self.passwords.contains_key(&name) {
            self.passwords.insert(name.clone(), password.clone());
            return core.create_user(by, &User { name, password, tags: Vec::new() });
        }
        match random.u8(..10) {
            0 => {
                self.vhosts.remove(&vhost);
                self.patterns.retain(|key, _| key.1 != vhost);
                core.delete_vhost(by, &vhost)
            }
            1 => {
                self.passwords.remove(&name);
                self.patterns.retain(|key, _| key.0 != name);
                core.delete_user(by, &name)
            }
            2 => {
                self.passwords.insert(name.clone(), password.clone());
                core.update_user(by, &name, &UserChanges { password: Some(password), tags: None })
            }
            3 => {
                self.patterns.remove(&(name.clone(), vhost.clone()));
                core.delete_permission(by, &vhost, &name).map(drop)
            }
            _ => {
                let permission = Permission { read: number.to_string(), ..Permission::full(&name) };
                self.patterns.insert((name, vhost.clone()), permission.read.clone());
                core.set_permission(by, &vhost, &permission)
            }
        }
    }
}

fn start(disk: &SimDisk, random: &mut Rng) -> Script {
    let now = Now::default();
    let mut script = Script { server: Server::start(disk, random.u64(..), now).unwrap().0, now };
    script.settle_threads();
    script
}

#[test]
fn a_power_cut_keeps_each_confirmed_change_of_access_and_splits_none() {
    for_seeds(0..30, |seed| {
        let (disk, random) = (SimDisk::default(), &mut Rng::with_seed(seed));
        let (mut script, mut model) = (start(&disk, random), Model::default());
        for number in 0..100 {
            let (before, Script { server, now }) = (model.clone(), &mut script);
            let answer = server.core.run(*now, |core| model.change(core, random, number)).unwrap();
            answer.result.unwrap();
            if random.u8(..6) == 0 {
                (0..random.u8(..5)).for_each(|_| _ = server.step_all(*now).unwrap());
                let is_confirmed = server.core.durable() >= answer.after;
                drop(script);
                disk.media().lose_power(random);
                script = start(&disk, random);
                if !is_confirmed && Model::of(&script.server.core) == before {
                    model = before;
                }
            } else if random.u8(..10) == 0 {
                script.rest();
            }
            script.settle_threads();
            assert_eq!(Model::of(&script.server.core), model);
        }
    });
}
