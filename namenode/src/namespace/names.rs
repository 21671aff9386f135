//! User and group names, each stored once.

use imbl::{OrdMap, Vector};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Eq, PartialEq, Deserialize, Serialize)]
pub struct NameId(u32);

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Names {
    by_id: Vector<String>,
    by_name: OrdMap<String, NameId>,
}

impl Names {
    pub fn intern(&mut self, name: &str) -> NameId {
        self.by_name.get(name).copied().unwrap_or_else(|| {
            let id = NameId(self.by_id.len() as u32);
            self.by_id.push_back(name.to_owned());
            self.by_name.insert(name.to_owned(), id);
            id
        })
    }

    pub fn get(&self, id: NameId) -> &str {
        &self.by_id[id.0 as usize]
    }
}
