//! Things by name: hashed for the look-up that each message makes, and ordered for lists.

use std::{
    collections::{BTreeSet, HashMap},
    ops::Bound,
    sync::Arc,
};

#[derive(Debug)]
pub struct Named<T> {
    items: HashMap<Arc<str>, T>,
    order: BTreeSet<Arc<str>>,
}

impl<T> Named<T> {
    pub fn new() -> Self {
        Self { items: HashMap::new(), order: BTreeSet::new() }
    }

    pub fn get(&self, name: &str) -> Option<&T> {
        self.items.get(name)
    }

    pub fn get_mut(&mut self, name: &str) -> Option<&mut T> {
        self.items.get_mut(name)
    }

    pub fn insert(&mut self, name: &str, item: T) {
        let name = Arc::<str>::from(name);
        self.order.insert(Arc::clone(&name));
        self.items.insert(name, item);
    }

    pub fn remove(&mut self, name: &str) {
        self.order.remove(name);
        self.items.remove(name);
    }

    pub fn after<'a>(
        &'a self,
        name: Option<&str>,
    ) -> impl Iterator<Item = (&'a str, &'a T)> + use<'a, T> {
        let start = name.map_or(Bound::Unbounded, Bound::Excluded);
        self.order
            .range::<str, _>((start, Bound::Unbounded))
            .map(|name| (&**name, &self.items[name]))
    }
}
